"""What a method learns from."""

from dataclasses import dataclass
from typing import Literal

Teacher = Literal["clusters", "labels", "library"]
TaskName = Literal["cluster", "classify", "regress", "transform", "match", "unmix"]


@dataclass(frozen=True)
class Task:
    """A kind of method. The command's options, the fit and its validation all follow from this.

    Attributes:
        summary: What such a method does, to follow its name in a message.
        learns_from: The options that it can learn from. The user gives one of them.
        targets: What `data.labelled()` gives for each training spectrum. A task that has targets is
            validated on held-out ones.
        spatial: Whether `--spatial` can go ahead of it.
        any_units: Whether its results are the same whatever the unit of the spectra, so that the core may
            bring very large or small values to an ordinary size.
        classes: Whether its models may give classes, and so have a confidence and a legend.
        endmembers: Whether `-k` counts endmembers, and `--endmembers` writes the spectra that it records.
    """

    summary: str
    learns_from: tuple[Teacher, ...] = ()
    targets: Literal["classes", "numbers"] | None = None
    spatial: bool = False
    any_units: bool = True
    classes: bool = True
    endmembers: bool = False


TASKS: dict[TaskName, Task] = {
    "cluster": Task("finds clusters", ("clusters",), spatial=True),
    "classify": Task("learns classes", ("labels", "library"), "classes", spatial=True),
    "regress": Task("learns a measured number", ("labels", "library"), "numbers", classes=False),
    "transform": Task("works from the scene alone", any_units=False),
    "match": Task("compares pixels with a library", ("library",)),
    "unmix": Task(
        "finds the fractions of endmembers",
        ("library", "clusters"),
        any_units=False,
        classes=False,
        endmembers=True,
    ),
}
