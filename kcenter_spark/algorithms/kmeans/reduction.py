"""Weighted k-means on the reducer: Ward's merging or D² seeding, Lloyd's iterations, and a local search.

The search breathes (after Fritzke, 2020): add centers where the error is large, settle, remove as
many of those that are missed least, settle, and keep the outcome if it costs less. That moves
centers between distant clusters, which Lloyd's iterations never do.
"""

from typing import NamedTuple

import numpy as np

from kcenter_spark.algorithms.kmeans.merging import DROPPED, merged
from kcenter_spark.algorithms.kmeans.objective import is_spherical
from kcenter_spark.arrays import Floats, Indices, Mask, Points, compiled
from kcenter_spark.metrics import Euclidean, Metric
from kcenter_spark.search import CenterIndex, MovedCenters

# Work is counted in multiplications, with a charge for the call around them.
WORK = 3e10  # About a second of matrix products.
CALL_WORK = 1e7
ROW_WORK = 200  # In centers: what a row takes whatever k is.
SCANS_PER_CENTER = 16  # Of the whole input, and k for each of fewer centers. So a small group's search is short.
LEAST_WORK, DIRECT_CALL_WORK = 4e6, 5e3  # About a millisecond of a plain loop, which any search may have.
LEAST_SCANS = 60  # Even at a large k, enough to settle and to breathe a few times.
SETTLED = 1e-3  # A smaller gain does not change which outcome is kept.
MOST_MOVES = 30  # Between breaths, centers need only roughly settle.
SEEDS_PER_DRAW = 16  # Seeds drawn together do not see each other, so they stay a small share.
FEW_DRAWS = 64  # Up to here, a scan for each is faster than a sort.
FIRST_BREATH = 8  # One center in this many moves at first. Breaths get shallower as they fail.
PATIENCE = 20  # Breaths in a row that may fail. With few centers, a new start is the better try.
MOST_IN_VAIN = 20  # Centers that breaths may move for next to no gain. On wide rows they seldom improve on merging.
MOST_STARTS = 5  # Only a tiny problem has the work for so many.
DIRECT_WORK = 1_500_000  # A plain loop does so many differences in the time that an index takes to set up.
LABEL_BITS = (1 << 12) - 1  # More centers would be past DIRECT_WORK.
STRAIGHT = Euclidean()  # On the unit sphere, the cost under cosine is half of this one's.


class _Clustering(NamedTuple):
    centers: Floats
    label: Indices
    squared: Floats
    """Each row's squared distance to its center. A fixed center may be nearer."""
    cost: float


def reduce_to_k(
    metric: Metric, points: Floats, weights: Floats, k: int, seed: int, n: int, fixed: Points | None = None
) -> Floats:
    """Up to k centers beside those that are `fixed`. The points stand for n rows."""
    floor = np.full(len(points), np.inf)
    if fixed is not None and len(fixed):
        floor = CenterIndex(STRAIGHT, fixed).nearest(points)[1] ** 2
        points, weights, floor = points[floor > 0], weights[floor > 0], floor[floor > 0]
    if len(points) <= k:
        return points
    search = _Search(points, weights, floor, k, is_spherical(metric), np.random.default_rng(seed % 2**64))
    affordable = WORK / (len(points) * (k + ROW_WORK) * (points.shape[1] + 24) / 2 + CALL_WORK)
    earned = min(k, SCANS_PER_CENTER) * k * n / len(points)
    budget = int(max(LEAST_SCANS, LEAST_WORK / (points.size * k + DIRECT_CALL_WORK), min(affordable, earned)))
    outcomes: list[_Clustering] = []
    while len(outcomes) < (MOST_STARTS if search.is_direct else 1) and search.scans < budget / 2:
        centers = search.seed(k) if search.is_direct else search.merge(k)
        outcomes.append(search.breathe(search.settle(search.assign(centers)), budget))
    best = min(outcomes, key=lambda outcome: outcome.cost)
    return search.settle(
        best, until=0.0, most=max(MOST_MOVES, budget // 4) if search.is_direct else budget // 4
    ).centers


class _Search:
    def __init__(
        self, points: Floats, weights: Floats, floor: Floats, k: int, is_on_sphere: bool, random: np.random.Generator
    ) -> None:
        """`floor` is each row's squared distance to the fixed centers."""
        self._points, self._weights, self._floor = points, weights, floor
        self._is_on_sphere, self._random, self.scans = is_on_sphere, random, 0
        self.is_direct = points.size * k <= DIRECT_WORK
        self._columns = np.ascontiguousarray(points.T) if self.is_direct else points
        self._nobody = np.full(len(points), -1)

    def merge(self, k: int) -> Floats:
        """A better start than seeds, where the rows are too many to try several."""
        label = merged(self._points, self._weights, self._floor, k)
        members = _best_of_each(label + 1, self._weights, int(label.max()) + 2)[1:]
        pulls = self._weights * (label != DROPPED)
        return _means(self._points, pulls, label, self._points[members], self._is_on_sphere)

    def seed(self, k: int) -> Floats:
        """k-means++ in batches that grow with the centers already there."""
        running = self._floor
        batches = [self._draw(self._weights if running[0] == np.inf else self._weights * running, 1)]
        count = 1
        while count < k and len(batches[-1]):
            running = np.minimum(running, self._nearest(self._points[batches[-1]])[1])
            batches.append(self._draw(self._weights * running, min(k - count, 1 + count // SEEDS_PER_DRAW)))
            count += len(batches[-1])
        return self._points[np.concatenate(batches)]

    def settle(self, current: _Clustering, until: float = SETTLED, most: int = MOST_MOVES) -> _Clustering:
        for _ in range(most):
            previous, pulls = current, _pulls(self._weights, current.squared, self._floor)
            moved = _means(self._points, pulls, current.label, current.centers, self._is_on_sphere)
            current = self.assign(moved, previous)
            if previous.cost - current.cost <= until * previous.cost:
                break
        return current

    def breathe(self, best: _Clustering, budget: int) -> _Clustering:
        k = len(best.centers)
        depth, failures, in_vain = max(2, k // FIRST_BREATH), 0, 0
        while failures < min(PATIENCE, k) and in_vain < MOST_IN_VAIN and self.scans < budget and best.cost > 0:
            wider = self.settle(self.add(best, depth))
            tried = self.settle(self.remove(wider, len(wider.centers) - k))
            in_vain = 0 if self.is_direct or tried.cost < best.cost * (1 - SETTLED) else in_vain + depth
            if tried.cost < best.cost * (1 - 1e-5):
                best, failures = tried, 0
            else:
                depth, failures = max(min(k, 3), depth * 2 // 3), failures + 1
        return best

    def add(self, clustering: _Clustering, count: int) -> _Clustering:
        """One new center in each of several costly clusters, at a row drawn by its share of that cost."""
        losses = self._weights * np.minimum(clustering.squared, self._floor)
        errors = np.bincount(clustering.label, losses, len(clustering.centers))
        costly = self._draw(np.square(np.square(errors / errors.max())), count)
        lots = losses / self._random.exponential(size=len(losses))
        rows = _best_of_each(clustering.label, lots, len(clustering.centers))[costly]
        return self.assign(np.concatenate([clustering.centers, self._points[rows]]), clustering)

    def remove(self, clustering: _Clustering, count: int) -> _Clustering:
        """Without the centers that are missed least. A removed center's neighbour stays, to take its rows."""
        centers, floor, self.scans = clustering.centers, self._floor, self.scans + 1
        _, fallback = self._nearest(centers, other_than=clustering.label)
        missed = self._weights * (np.minimum(fallback, floor) - np.minimum(clustering.squared, floor))
        order = np.argsort(np.bincount(clustering.label, missed, len(centers)), kind="stable")
        if self.is_direct:
            neighbour, _ = _nearest_directly(np.ascontiguousarray(centers.T), centers, np.arange(len(centers)))
        else:
            neighbour, _ = CenterIndex(STRAIGHT, centers).nearest_other(centers, np.arange(len(centers)))
        stays = _staying(order, neighbour, count)
        label = np.where(stays, np.cumsum(stays) - 1, -1)[clustering.label]
        return self.assign(centers[stays], clustering._replace(centers=centers[stays], label=label))

    def assign(self, centers: Floats, earlier: _Clustering | None = None) -> _Clustering:
        """The `earlier` centers are the first of these, before they moved. A row of the label -1 has lost its own."""
        self.scans += 1
        if earlier is None or self.is_direct:
            label, squared = self._nearest(centers)
        else:
            has_moved = np.ones(len(centers), bool)
            has_moved[: len(earlier.centers)] = (centers[: len(earlier.centers)] != earlier.centers).any(axis=1)
            search, distance = MovedCenters(CenterIndex(STRAIGHT, centers), has_moved), np.sqrt(earlier.squared)
            is_held = (earlier.label >= 0) & ~has_moved[earlier.label]
            label, distance = search.nearest(self._points, earlier.label, distance, is_held)
            squared = distance**2
        return _Clustering(centers, label, squared, _cost(self._weights, squared, self._floor))

    def _nearest(self, centers: Floats, other_than: Indices | None = None) -> tuple[Indices, Floats]:
        """With squared distances."""
        if self.is_direct:
            return _nearest_directly(self._columns, centers, self._nobody if other_than is None else other_than)
        index = CenterIndex(STRAIGHT, centers)
        if other_than is None:
            label, distance = index.nearest(self._points)
        else:
            label, distance = index.nearest_other(self._points, other_than)
        return label, distance**2

    def _draw(self, odds: Floats, count: int) -> Indices:
        """Without replacement, and never a row whose odds are 0."""
        lots = odds / self._random.exponential(size=len(odds))
        if count <= FEW_DRAWS:
            return _largest(lots, count)
        drawn = np.argsort(-lots, kind="stable")[:count]
        return drawn[lots[drawn] > 0]


@compiled
def _largest(lots: Floats, count: int) -> Indices:
    drawn = np.empty(count, np.int64)
    for done in range(count):
        drawn[done] = best = lots.argmax()
        if not lots[best] > 0:
            return drawn[:done]
        lots[best] = 0
    return drawn


@compiled
def _nearest_directly(columns: Floats, centers: Floats, barred: Indices) -> tuple[Indices, Floats]:
    """The rows lie across, so that vector lanes take several and no sum changes its order.

    A center's number replaces the last bits of its squared distance, so that one minimum finds both.
    """
    d, n = columns.shape
    table = np.empty((2, n))
    table[1] = np.inf
    bits = table.view(np.int64)
    for center in range(len(centers)):
        squared, own, least = table[center & 1], bits[center & 1], bits[1 - (center & 1)]
        for i in range(n):
            squared[i] = np.inf if barred[i] == center else 0.0
        for j in range(0, d - 3, 4):
            a, b, c, e = centers[center, j], centers[center, j + 1], centers[center, j + 2], centers[center, j + 3]
            first, second, third, fourth = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            for i in range(n):
                squared[i] += ((first[i] - a) ** 2 + (second[i] - b) ** 2) + (
                    (third[i] - c) ** 2 + (fourth[i] - e) ** 2
                )
        for j in range(d & ~3, d):
            a, first = centers[center, j], columns[j]
            for i in range(n):
                squared[i] += (first[i] - a) ** 2
        for i in range(n):
            own[i] = min(own[i] & ~LABEL_BITS | center, least[i])
    least = bits[(len(centers) - 1) & 1]
    return least & LABEL_BITS, (least & ~LABEL_BITS).view(np.float64)


@compiled
def _pulls(weights: Floats, squared: Floats, floor: Floats) -> Floats:
    pulls = np.empty(len(weights))
    for i in range(len(weights)):
        pulls[i] = weights[i] * (squared[i] < floor[i])
    return pulls


@compiled
def _cost(weights: Floats, squared: Floats, floor: Floats) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * min(squared[i], floor[i])
    return total


@compiled
def _means(points: Points, weights: Floats, label: Indices, centers: Floats, is_on_sphere: bool) -> Floats:
    """Sums start from each cluster's first row, so a center whose rows have not changed keeps every bit."""
    k, d = centers.shape
    moved, totals, origin = np.zeros((k, d)), np.zeros(k), np.full(k, -1)
    for i in range(len(points)):
        if weights[i] > 0:
            own, weight = np.uint64(label[i]), weights[i]  # Unsigned indices spare the test for negative ones.
            origin[own] = i if origin[own] < 0 else origin[own]
            totals[own] += weight
            first = np.uint64(origin[own])
            for j in range(d):
                moved[own, j] += weight * (points[i, j] - points[first, j])
    for center in range(k):
        norm = 0.0
        for j in range(d if totals[center] else 0):
            moved[center, j] = points[origin[center], j] + moved[center, j] / totals[center]
        for j in range(d if is_on_sphere else 0):
            norm += moved[center, j] ** 2
        if not totals[center] or (is_on_sphere and not norm):
            for j in range(d):
                moved[center, j] = centers[center, j]
        elif is_on_sphere:
            for j in range(d):
                moved[center, j] /= np.sqrt(norm)
    return moved


@compiled
def _best_of_each(label: Indices, lots: Floats, k: int) -> Indices:
    best = np.full(k, -1)
    for i in range(len(label)):
        if best[label[i]] < 0 or lots[i] > lots[best[label[i]]]:
            best[label[i]] = i
    return best


@compiled
def _staying(order: Indices, neighbour: Indices, count: int) -> Mask:
    stays, is_needed = np.ones(len(order), np.bool_), np.zeros(len(order), np.bool_)
    for may_take_needed in (False, True):
        for center in order:
            if count and stays[center] and (may_take_needed or not is_needed[center]):
                stays[center], is_needed[neighbour[center]], count = False, True, count - 1
    return stays
