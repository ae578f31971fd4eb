"""What becomes of truth that the map was trained on."""

from hsitools.wording import counted

FEWEST, LEAST_SHARE = 30, 0.05
"""A rest below both is what copying the training labels to another grid or format leaves at their edges."""


def without_trained(trained: int, others: int, noun: str, keep: bool) -> tuple[bool, list[str]]:
    """Whether only the `others` are scored, and the notes that say so."""
    if not trained:
        return True, []
    if keep:
        return False, [f"The figures include {counted(trained, noun)} on which the map was trained."]
    if others < min(FEWEST, LEAST_SHARE * (trained + others)):
        return False, [
            f"The map was trained on this truth ({trained:,} of {counted(trained + others, noun)}), so these "
            "figures are its fit to its own labels, not its accuracy. For that, give truth from other places."
        ]
    return True, [f"Left out: {counted(trained, noun)} on which the map was trained (see --keep-trained)."]
