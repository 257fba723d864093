"""Short sketches of wide rows, never farther apart than the rows are, but for rounding.

Real embeddings hold most of their variance in few directions. A sketch is a row's place along those, and the length
of the rest. The directions come from BLAS, and so differ between machines. They only decide what is pruned.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from kcenter_spark.arrays import Estimates, Floats, compiled_estimate
from kcenter_spark.metrics import FLOAT32_ROUNDING

LEAST_DIRECTIONS = 92
DIRECTIONS_PER_ROOT = 3  # Of the number of centers. The more there are, the more get past a short sketch.
REST_PARTS = 4  # The rest's length is spread over so many values, so that it is no larger than the others.
LEAST_DIMENSIONS, LEAST_CENTERS = 320, 300  # With fewer, making the sketches takes as long as they save.
LEAST_PAIRS = 1 << 21  # Finding the directions then takes under a twentieth of the search.
SAMPLE_PER_DIRECTION = 7  # Of the centers. One step of subspace iteration on them comes near enough.
TRIAL_ROWS = 32
MOST_REST = 0.25  # Of the rows' variance. Past this, too many centers get through.


@dataclass(frozen=True)
class LeadingDirections:
    basis: Estimates
    slack: float
    """Two sketches' squared distance exceeds that of their rows by at most this share of the rows' squared norms."""

    @staticmethod
    def of(centers: Estimates, typical_rows: Estimates, rows: int) -> LeadingDirections | None:
        """None where they would not pay. All are in one frame."""
        k, d = centers.shape
        if d < LEAST_DIMENSIONS or k < LEAST_CENTERS or k * rows < LEAST_PAIRS:
            return None
        count = max(
            LEAST_DIRECTIONS, min(DIRECTIONS_PER_ROOT * math.isqrt(k), d // 4, rows // 32) // 16 * 16 - REST_PARTS
        )
        sample = centers[:: -(-k // (SAMPLE_PER_DIRECTION * count))]
        spanning = (sample.T @ (sample @ centers[:: k // count][:count].T)).astype(np.float64)
        basis = np.linalg.qr(spanning)[0] @ _turn(count)
        skew = np.linalg.norm(basis.T @ basis - np.eye(count))
        found = LeadingDirections(
            basis.astype(np.float32), 4 * (skew + 2 * math.sqrt(count) * (d + 16) * FLOAT32_ROUNDING)
        )
        squares = np.square(found.sketches(typical_rows), dtype=np.float64)
        return found if squares[:, count:].sum() < MOST_REST * squares.sum() else None

    def sketches(self, points: Estimates) -> Estimates:
        with np.errstate(over="ignore", invalid="ignore"):
            return _with_rest(points, points @ self.basis, 1 + self.slack / 2)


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
