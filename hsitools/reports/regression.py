"""The chart of predicted against measured numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from hsitools.reports.charts import Chart


def about_regression(validation: dict[str, Any] | None) -> dict[str, Any] | None:
    """Both axes span the same numbers, so that right predictions lie on the diagonal."""
    if not validation or not validation.get("measured"):
        return None
    measured, predicted = np.array(validation["measured"]), np.array(validation["predicted"])
    both = np.append(measured, predicted)
    ends = np.array([both.min(), both.max()]) + np.ptp(both) * np.array([-0.03, 0.03])
    chart = Chart(520, 490, ("Measured", ends), ("Predicted", ends))
    points = np.column_stack([chart.x.place(measured), chart.y.place(predicted)]).round(1)
    return {"chart": chart, "diagonal": chart.line(ends, ends), "points": points.tolist()}
