"""Finding nearest centers pass after pass, while the centers move only a little."""

import uuid

import numpy as np

from kcenter_spark.arrays import Floats, Indices, Points, rows_differ
from kcenter_spark.passes.blocks import Block
from kcenter_spark.passes.engine import BlockMemory
from kcenter_spark.search import ROUNDING_MARGIN, CenterIndex, MovedCenters

ROWS_PER_TRIAL = 64  # One row in this many shows whether the last labels still help.
USEFUL_SHARE = 0.25  # Checking a label takes about this share of a search.
MOST_CENTERS = 20_000  # The gaps between centers take quadratic time.


class WarmStart:
    """A row within half the gap from its last center to the next cannot have a nearer one. A row whose center is at
    rest need meet only those that have moved.

    The labels that tasks remember are only a start: whichever they are, or if they are lost, the answer is the same.
    """

    def __init__(self, centers: CenterIndex, memory: BlockMemory, earlier: WarmStart | None = None, first: int = 0):
        """The `earlier` centers are these, from the `first` on, before they moved. Any others are new."""
        self.centers, self._memory, self._safe = centers, memory, np.zeros(len(centers))
        self._name, self._earlier_name = uuid.uuid4().hex, earlier and earlier._name
        self._has_moved, self._first = np.ones(len(centers), bool), first
        if earlier:
            known = slice(first, first + len(earlier.centers))
            self._has_moved[known] = rows_differ(centers.points[known], earlier.centers.points)
            are_few = len(earlier.centers) == len(centers) <= MOST_CENTERS
            if centers.metric.is_proven and are_few and isinstance(centers.points, np.ndarray):
                _, gaps = centers.nearest_other(centers.points, np.arange(len(centers)))
                self._safe = centers.metric.distance(
                    centers.metric.length(np.minimum(gaps, 1e300)) / (2 * ROUNDING_MARGIN)
                )

    def nearest(self, block: Block) -> tuple[Indices, Floats]:
        name, last = self._memory.load(key := f"labels-{block.key}") or ("", np.empty(0))
        if name != self._earlier_name:
            label, distance = self.centers.nearest(block.points)
        else:
            label, distance = self._from(block.points, last.astype(np.int64) + self._first)
        self._memory.save(key, (self._name, label.astype(np.min_scalar_type(len(self.centers)))))
        return label, distance

    def _from(self, points: Points, label: Indices) -> tuple[Indices, Floats]:
        centers, paired, tried = self.centers, self.centers.metric.paired, np.arange(0, len(points), ROWS_PER_TRIAL)
        moved, is_held = MovedCenters(centers, self._has_moved), ~self._has_moved[label]
        is_safe = paired(points, tried, centers.points, label[tried]) < self._safe[label[tried]]
        if is_safe.mean() < USEFUL_SHARE and not moved.pay_off_for(is_held):
            return centers.nearest(points)
        distance = paired(points, np.arange(len(points)), centers.points, label)
        if is_safe.mean() < USEFUL_SHARE:
            return moved.nearest(points, label, distance, is_held)
        rows = np.flatnonzero(distance >= self._safe[label])
        label[rows], distance[rows] = moved.nearest(
            points.take(rows, axis=0), label[rows], distance[rows], is_held[rows]
        )
        return label, distance
