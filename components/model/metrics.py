"""How well probabilities predict yes-or-no outcomes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


def auc(probs: Floats, outcomes: NDArray[np.bool_]) -> float | None:
    """The chance that a yes outranks a no, ties counting half; None without both."""
    yes, no = probs[outcomes], np.sort(probs[~outcomes])
    if not len(yes) or not len(no):
        return None
    beaten = np.searchsorted(no, yes, side="left") + np.searchsorted(no, yes, side="right")
    return float(beaten.mean() / 2 / len(no))


def log_losses(probs: Floats, outcomes: NDArray[np.bool_]) -> Floats:
    losses: Floats = -np.log(np.where(outcomes, probs, 1 - probs).clip(1e-7))
    return losses


def calibration(probs: Floats, outcomes: NDArray[np.bool_]) -> list[tuple[float, float]]:
    """(predicted, observed) in ten bins of equal count."""
    bins = np.array_split(np.argsort(probs, kind="stable"), min(10, len(probs)))
    return [(float(probs[rows].mean()), float(outcomes[rows].mean())) for rows in bins]


def calibration_error(probs: Floats, outcomes: NDArray[np.bool_]) -> float:
    return float(np.mean([abs(predicted - observed) for predicted, observed in calibration(probs, outcomes)]))
