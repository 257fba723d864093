"""Queries against a fixed set of centers, pruned by the triangle inequality."""

import math
from collections.abc import Iterator

import numpy as np

from kcenter_spark.geometry import scan
from kcenter_spark.geometry.arrays import Floats, Indices, Mask, Points
from kcenter_spark.geometry.compiled import compiled
from kcenter_spark.geometry.metric import FLOAT32_CEILING, FLOAT32_FLOOR, Metric

PRUNE_FROM_CENTERS = 400
ROWS_PER_PIVOT = 128
PIVOT_TABLE_ENTRIES = 1 << 26
GROUP_OVERHEAD_PAIRS = 150_000
ROUNDING_MARGIN = 1 + 1e-6


class Centers:
    """The block operations of a metric: nearest center, running minimum, and who is within a radius."""

    def __init__(self, metric: Metric, points: Points) -> None:
        self.metric = metric
        self.points = points
        self._pivots: _Pivots | None = None

    def __len__(self) -> int:
        return len(self.points)

    def nearest(self, points: Points, below: Floats | None = None) -> tuple[Indices, Floats]:
        """As `scan.nearest`."""
        if not self._prunes(points):
            return scan.nearest(self.metric, points, self.points, below)
        label, distance = np.full(len(points), -1), np.full(len(points), np.inf)
        for rows, among in self._groups(points, np.inf if below is None else below, nearest_only=True):
            limit = None if below is None else below[rows]
            found, distance[rows] = scan.nearest(self.metric, points.take(rows, axis=0), self.points[among], limit)
            label[rows] = np.where(found < 0, -1, among[found])
        return label, distance

    def nearest_other(self, points: Points, own: Indices) -> tuple[Indices, Floats]:
        """The nearest center but each row's own, or (-1, inf) if there is no other."""
        return scan.nearest(self.metric, points, self.points, other_than=own)

    def lower(self, points: Points, running: Floats) -> Floats:
        """Each row's distance to these centers, or its `running` distance if that is less."""
        return np.minimum(running, self.nearest(points, running)[1]) if len(self) else running.copy()

    def within(self, points: Points, radius: float) -> Iterator[tuple[Indices, Indices, Mask]]:
        """As `scan.within`. A pair in no tile is beyond the radius."""
        if not (len(self) and len(points)):
            return
        groups = (
            self._groups(points, radius) if self._prunes(points) else [(np.arange(len(points)), np.arange(len(self)))]
        )
        for rows, among in groups:
            for part, some, close in scan.within(self.metric, points.take(rows, axis=0), self.points[among], radius):
                yield rows[part], among[some], close

    def weight_within(self, points: Points, radius: float, weights: Floats) -> Floats:
        """For each row, the total weight of the centers within `radius` of it."""
        total = np.zeros(len(points))
        for rows, among, close in self.within(points, radius):
            total[rows] += self.tile_weight(close, weights[among])
        return total

    @staticmethod
    def tile_weight(close: Mask, weights: Floats) -> Floats:
        return _column_sums(close, weights)

    def _prunes(self, points: Points) -> bool:
        if self._pivots is None and self.metric.is_proven and len(self) >= PRUNE_FROM_CENTERS:
            count = min(4 * math.isqrt(len(self)), len(points) // ROWS_PER_PIVOT, PIVOT_TABLE_ENTRIES // len(self))
            if count >= 16:
                self._pivots = _Pivots(self.metric, self.points, count)
        return self._pivots is not None and len(points) >= 16 * ROWS_PER_PIVOT

    def _groups(
        self, points: Points, limit: Floats | float, nearest_only: bool = False
    ) -> Iterator[tuple[Indices, Indices]]:
        """Sets of rows, each with the centers that could lie within `limit` of one of them."""
        pivots = self._pivots
        assert pivots is not None
        home, to_home = scan.nearest(self.metric, points, pivots.points)
        to_home = self.metric.length(to_home)
        extent = self.metric.length(np.minimum(limit, 1e300))
        reach = (to_home + (np.minimum(extent, to_home) if nearest_only else extent)) * ROUNDING_MARGIN
        home[to_home > (pivots.cover_length + extent) * ROUNDING_MARGIN] = len(pivots.points)
        order = np.argsort(home.astype(np.int16), kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(home, minlength=len(pivots.points) + 1)))

        unpruned = [order[:0]]
        for pivot, rows in enumerate(groups[: len(pivots.points)]):
            if len(rows):
                inside, among = pivots.cheapest_cut(pivot, reach[rows], points.shape[1])
                unpruned.append(rows[~inside])
                if len(among):
                    yield rows[inside], among
        rest = np.concatenate(unpruned)
        if len(rest):
            yield rest, np.arange(len(self))


class _Pivots:
    """A few spread-out centers, each with its length to every center."""

    def __init__(self, metric: Metric, centers: Points, count: int) -> None:
        chosen = [0]
        self._lengths = np.empty((count, len(centers)), np.float32)
        running = np.full(len(centers), np.inf)
        for row in self._lengths:
            lengths = metric.length(metric.pairs(centers[chosen[-1:]], centers)[0])
            row[:] = np.where(lengths < FLOAT32_FLOOR, 0, np.minimum(lengths, FLOAT32_CEILING))  # Never much too long.
            np.minimum(running, lengths, out=running)
            chosen.append(int(running.argmax()))
        self.points = centers[chosen[:-1]]
        self.cover_length = running.max()
        self._stride = -(-len(centers) // 2048)
        self._sorted = np.sort(self._lengths[:, :: self._stride], axis=1).astype(np.float64)

    def cheapest_cut(self, pivot: int, reach: Floats, width: int) -> tuple[Mask, Indices]:
        """The rows worth scanning against a short list, and that list. The others meet every center."""
        total = self._lengths.shape[1]
        served = np.maximum(1, (len(reach) * np.array([0.5, 0.75, 0.9, 0.96, 0.99, 1])).astype(np.int64))
        cuts = np.sort(reach)[served - 1]
        listed = self._stride * self._sorted[pivot].searchsorted(cuts, side="right")
        saving = served * (total - listed) - ROWS_PER_PIVOT * listed - GROUP_OVERHEAD_PAIRS * 16 // (16 + width)
        best = saving.argmax()
        if saving[best] <= 0:
            return np.zeros(len(reach), bool), np.empty(0, np.int64)
        return reach <= cuts[best], np.flatnonzero(self._lengths[pivot] <= cuts[best])


@compiled
def _column_sums(close: Mask, weights: Floats) -> Floats:
    total = np.zeros(close.shape[1])
    for j in range(close.shape[0]):
        weight = weights[j]
        for i in range(close.shape[1]):
            total[i] += weight * close[j, i]
    return total
