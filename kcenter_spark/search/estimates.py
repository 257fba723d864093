"""What the searches in float32 share. Each names a row's nearest center only where rounding leaves no doubt."""

import math

import numpy as np

from kcenter_spark.arrays import Estimates, Floats, Points, compiled_estimate
from kcenter_spark.metrics import Euclidean, Metric

UNSURE = -2
"""The label of a row whose nearest centers could not be told apart."""
ALIGNMENT = 64  # A vector that lies across two cache lines takes two loads.


def aligned(*shape: int) -> Estimates:
    memory = np.empty((size := math.prod(shape)) + ALIGNMENT // 4, np.float32)
    return memory[-memory.ctypes.data % ALIGNMENT // 4 :][:size].reshape(shape)


def limits_in_frame(metric: Metric, below: Floats | None, rows: int, scale: float) -> Floats:
    """As straight lengths."""
    assert isinstance(metric, Euclidean)
    with np.errstate(over="ignore"):
        return np.full(rows, np.inf) if below is None else np.sqrt(metric.to_squared(below)) * scale


@compiled_estimate
def in_frame(points: Points, origin: Floats, scale: float) -> Estimates:
    moved = np.empty(points.shape, np.float32)
    for i in range(len(points)):
        for j in range(points.shape[1]):
            moved[i, j] = (points[i, j] - origin[j]) * scale
    return moved
