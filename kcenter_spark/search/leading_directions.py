"""Short sketches of wide rows, never farther apart than the rows are, but for rounding.

Real embeddings, and clusters that lie far apart, differ mostly in few directions. A sketch is a row's place along
those, and the length of the rest. The directions come from BLAS, and so differ between machines. They only decide what
is pruned.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from kcenter_spark.arrays import Estimates, Floats, compiled_estimate
from kcenter_spark.metrics import FLOAT32_ROUNDING

LEAST_DIRECTIONS = 60
DIRECTIONS_PER_ROOT = 2.5  # Of the number of centers. The more there are, the more get past a short sketch.
REST_PARTS = 4  # The rest's length is spread over so many values, so that it is no larger than the others.
FLOAT_WORK, RIVAL_WORK = 3, 12  # In products of bytes: one in a float32 matrix product, and one in measuring a rival.
MOST_WORK = 0.8  # Of a search without sketches. The estimate is rough, so the gain must be clear.
ROWS_PER_DIRECTION = 16  # With fewer, finding more directions takes longer than they save.
LEAST_WORK = 2e9  # Finding the directions then takes under a twentieth of the search.
SAMPLE_PER_DIRECTION = 7  # Of the centers. One step of subspace iteration on them comes near enough.
TRIAL_ROWS = 32


@dataclass(frozen=True)
class LeadingDirections:
    basis: Estimates
    slack: float
    """Two sketches' squared distance exceeds that of their rows by at most this share of the rows' squared norms."""

    @staticmethod
    def of(centers: Estimates, typical_rows: Estimates, rows: int) -> LeadingDirections | None:
        """None where they would not pay. All are in one frame."""
        k, d = centers.shape
        count = min(int(DIRECTIONS_PER_ROOT * math.sqrt(k)), d // 4, rows // ROWS_PER_DIRECTION)
        count = max(LEAST_DIRECTIONS, count // 16 * 16 - REST_PARTS)
        most_rivals = (MOST_WORK * k * d - (FLOAT_WORK * d + k) * count) / (RIVAL_WORK * d)
        if most_rivals < 2 or k * rows * d < LEAST_WORK:
            return None
        sample = centers[:: -(-k // (SAMPLE_PER_DIRECTION * count))]
        spanning = (sample.T @ (sample @ centers[:: k // count][:count].T)).astype(np.float64)
        basis = np.linalg.qr(spanning)[0] @ _turn(count)
        skew = np.linalg.norm(basis.T @ basis - np.eye(count))
        found = LeadingDirections(
            basis.astype(np.float32), 4 * (skew + 2 * math.sqrt(count) * (d + 16) * FLOAT32_ROUNDING)
        )
        with np.errstate(over="ignore", invalid="ignore"):
            nearest = _squared(typical_rows, centers).min(axis=1, keepdims=True)
            rivals = (_squared(found.sketches(typical_rows), found.sketches(centers)) <= nearest).sum(axis=1)
        return found if rivals.mean() < most_rivals else None

    def sketches(self, points: Estimates) -> Estimates:
        with np.errstate(over="ignore", invalid="ignore"):
            return _with_rest(points, points @ self.basis, 1 + self.slack / 2)


def _squared(rows: Estimates, centers: Estimates) -> Estimates:
    return np.asarray(np.vecdot(rows, rows)[:, None] + np.vecdot(centers, centers) - 2 * rows @ centers.T)


@cache
def _turn(count: int) -> Floats:
    """Turned at random, each direction has a like share of the variance, which suits bytes."""
    return np.linalg.qr(np.random.default_rng(0).standard_normal((count, count)))[0]


@compiled_estimate
def _with_rest(points: Estimates, along: Estimates, safely: float) -> Estimates:
    count = along.shape[1]
    sketches = np.empty((len(points), count + REST_PARTS), np.float32)
    for i in range(len(points)):
        whole, explained = np.float32(0), np.float32(0)
        for j in range(points.shape[1]):
            whole += points[i, j] * points[i, j]
        for j in range(count):
            sketches[i, j] = along[i, j]
            explained += along[i, j] * along[i, j]
        for j in range(count, count + REST_PARTS):
            sketches[i, j] = math.sqrt(max(float(whole * safely - explained), 0.0) / REST_PARTS)
    return sketches
