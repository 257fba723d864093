"""Queries against a fixed set of centers, pruned by a tree, by rings or by pivots."""

from collections.abc import Iterable, Iterator

import numpy as np

from kcenter_spark.arrays import Floats, Hashes, Indices, Mask, Points, compiled, compiled_estimate
from kcenter_spark.metrics import Euclidean, Metric
from kcenter_spark.search import rings, scan
from kcenter_spark.search.byte_bounds import ByteBounds, can_bound
from kcenter_spark.search.kd_tree import MOST_DIMENSIONS, KdTree
from kcenter_spark.search.pivots import PRUNE_FROM_CENTERS, Pivots

PRUNE_PREFIXES_FROM = 2000  # Most rows leave a shorter scan early anyway.
ROWS_FOR_A_TREE = 2048  # Building it costs about as much as comparing so many rows with every center.
CENTERS_FOR_A_TREE, ROWS_PER_CENTER = 5000, 8  # With fewer centers, and rows enough, rings are faster.
MOST_BITS = 1 << 26  # 8 MB.


class CenterIndex:
    """The block operations of a metric: nearest center, running minimum, and who is within a radius."""

    def __init__(self, metric: Metric, points: Points) -> None:
        self.metric = metric
        self.points = points
        self._pivots = Pivots(metric, points)
        self._tree: KdTree | None = None
        self._bounds: ByteBounds | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_bounds": None}

    def __len__(self) -> int:
        return len(self.points)

    def nearest(
        self, points: Points, below: Floats | None = None, other_than: Indices | None = None
    ) -> tuple[Indices, Floats]:
        """As `scan.nearest`."""
        are_many = len(self) > min(CENTERS_FOR_A_TREE, len(points) // ROWS_PER_CENTER)
        if not rings.suit(self.metric, points, self.points) or (are_many and self._tree_for(points)):
            return self._nearest(points, below, other_than)
        label = rings.labels(self.metric, points, self.points, below, other_than)
        return scan.completed(self.metric, points, self.points, below, other_than, label, self._nearest)

    def nearest_other(self, points: Points, own: Indices) -> tuple[Indices, Floats]:
        """The nearest center but each row's own, or (-1, inf) if there is no other."""
        return self.nearest(points, other_than=own)

    def lower(self, points: Points, running: Floats) -> Floats:
        """Each row's distance to these centers, or its `running` distance if that is less."""
        return np.minimum(running, self.nearest(points, running)[1]) if len(self) else running.copy()

    def within(self, points: Points, radius: float) -> Iterator[tuple[Indices, Indices, Mask]]:
        """As `scan.within`. A pair in no tile is beyond the radius."""
        if not (len(self) and len(points)):
            return
        for rows, among in self._neighbourhoods(points, radius):
            for part, some, close in scan.within(self.metric, points.take(rows, axis=0), self._some(among), radius):
                yield rows[part], among[some], close

    def weight_within(self, points: Points, radius: float, weights: Floats) -> Floats:
        """For each row, the total weight of the centers within `radius` of it."""
        total = np.zeros(len(points))
        for rows, among, close in self.within(points, radius):
            total[rows] += self.tile_weight(close, weights[among])
        return total

    def loads(self, points: Points, radius: float, weights: Floats) -> Floats:
        """For each center, the total weight of the rows within `radius` of it. Their sums must be exact."""
        total = np.zeros(len(self))
        for rows, among, close in self.within(points, radius):
            total[among] += _row_sums(close, weights[rows])
        return total

    def bits_within(self, points: Points, radius: float) -> Iterator[tuple[Indices, Indices, Hashes]]:
        """Sets of rows, each with all its centers: bit j of words[j // 64, i] tells if among[j] is near row i."""
        for group, among in self._neighbourhoods(points, radius) if len(self) and len(points) else ():
            for part in scan.spans(len(group), max(1, MOST_BITS // len(among))):
                rows = group[part]
                words = np.zeros((-(-len(among) // 64), len(rows)), np.uint64)
                for across, down, close in scan.within(
                    self.metric, points.take(rows, axis=0), self._some(among), radius
                ):
                    _set_bits(close, down.start, across.start, words)
                yield rows, among, words

    def met_per_row(self, points: Points, radius: float) -> float:
        """How many centers `within` compares a row with, on average."""
        return sum(len(rows) * len(among) for rows, among in self._neighbourhoods(points, radius)) / len(points)

    @staticmethod
    def tile_weight(close: Mask, weights: Floats) -> Floats:
        return _column_sums(close, weights)

    def _nearest(self, points: Points, below: Floats | None, other_than: Indices | None) -> tuple[Indices, Floats]:
        if tree := self._tree_for(points):
            return tree.nearest(points, below, other_than)
        bound = np.inf if below is None else below
        if other_than is not None or not self._pivots.pay_off_for(points, bound, nearest_only=True):
            return scan.nearest(self.metric, points, self.points, below, other_than, self._bounds_for(points))
        label, distance = np.full(len(points), -1), np.full(len(points), np.inf)
        for rows, among in self._pivots.groups(points, bound, nearest_only=True):
            limit = None if below is None else below[rows]
            found, distance[rows] = scan.nearest(self.metric, points.take(rows, axis=0), self._some(among), limit)
            label[rows] = np.where(found < 0, -1, among[found])
        return label, distance

    def _tree_for(self, points: Points) -> KdTree | None:
        is_worth_it = len(self) >= PRUNE_FROM_CENTERS and len(points) >= ROWS_FOR_A_TREE
        if not (is_worth_it and isinstance(self.metric, Euclidean) and points.shape[1] <= MOST_DIMENSIONS):
            return None
        self._tree = self._tree or KdTree(self.metric, self.points)
        return self._tree

    def _bounds_for(self, points: Points) -> ByteBounds | None:
        """They are kept once they are made for many rows, for which they may use the leading directions."""
        if self._bounds is None and len(points) > len(self) and can_bound(self.metric, points, self.points):
            self._bounds = ByteBounds(self.metric, self.points, points)
        return self._bounds

    def _some(self, among: Indices) -> Points:
        return self.points if len(among) == len(self) else self.points[among]

    def _neighbourhoods(self, points: Points, radius: float) -> Iterable[tuple[Indices, Indices]]:
        if tree := self._tree_for(points):
            return tree.groups(points, radius)
        if self._pivots.pay_off_for(points, radius):
            return self._pivots.groups(points, radius)
        return [(np.arange(len(points)), np.arange(len(self)))]


class PrefixFilter:
    """The test of the filter to X2: being farther than limits[j] from all of centers[: j + 1], for some j."""

    def __init__(self, metric: Metric, centers: Points, limits: Floats) -> None:
        self._metric, self._centers, self._limits = metric, centers, limits
        # A center can matter to a row only within the largest limit that is still to come.
        radii = np.maximum.accumulate(np.where(limits < np.inf, limits, 0)[::-1])[::-1]
        self._pivots = Pivots(metric, centers, radii)

    def are_beyond(self, points: Points) -> Mask:
        if len(self._centers) < PRUNE_PREFIXES_FROM or not self._pivots.pay_off_for(points, 0.0):
            return scan.beyond_a_prefix(self._metric, points, self._centers, self._limits)
        beyond = np.ones(len(points), bool)
        for rows, near in self._pivots.groups(points, 0.0):
            among = np.union1d(0, near)
            limits = np.minimum.reduceat(self._limits, among)
            beyond[rows] = scan.beyond_a_prefix(self._metric, points.take(rows, axis=0), self._centers[among], limits)
        return beyond


@compiled
def _column_sums(close: Mask, weights: Floats) -> Floats:
    total = np.zeros(close.shape[1])
    for j in range(close.shape[0]):
        weight = weights[j]
        for i in range(close.shape[1]):
            total[i] += weight * close[j, i]
    return total


@compiled_estimate
def _row_sums(close: Mask, weights: Floats) -> Floats:
    totals = np.empty(close.shape[0])
    for j in range(close.shape[0]):
        total = 0.0
        for i in range(close.shape[1]):
            total += weights[i] * close[j, i]
        totals[j] = total
    return totals


@compiled
def _set_bits(close: Mask, first_center: int, first_row: int, words: Hashes) -> None:
    for j in range(close.shape[0]):
        word, bit = words[(first_center + j) >> 6, first_row:], np.uint64((first_center + j) & 63)
        for i in range(close.shape[1]):
            word[i] |= np.uint64(close[j, i]) << bit
