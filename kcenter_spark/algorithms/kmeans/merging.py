"""Ward's merging of weighted rows: the two clusters whose union costs least are joined, until k are left.

Only neighbours are tried (after Fränti, Virmajoki and Hautamäki, 2006), so no table of all pairs is needed.
"""

import heapq

import numpy as np

from kcenter_spark.arrays import Floats, Indices, compiled
from kcenter_spark.metrics import Euclidean
from kcenter_spark.search import CenterIndex

NEIGHBOURS = 4  # Twice as many gave no lower cost on images or sentences.
SHRINKING = 2  # Once the clusters are fewer by this factor, their lists of neighbours have run thin.
DROPPED = -1


def merged(points: Floats, weights: Floats, floor: Floats, k: int) -> Indices:
    """Each row's cluster, of at most k. A cluster that the fixed centers serve nearly as well is DROPPED.

    `floor` is each row's squared distance to those centers.
    """
    means, totals, worth, label = points.copy(), weights.copy(), weights * floor, np.arange(len(points))
    while len(means) > k:
        heir = _merge(means, totals, worth, *_neighbours(means), max(k, len(means) // SHRINKING))
        is_left = heir == np.arange(len(heir))
        number = np.append(np.cumsum(is_left) - 1, DROPPED)
        label = np.append(number[heir], DROPPED)[label]
        means, totals, worth = means[is_left], totals[is_left], worth[is_left]
    return label


def _neighbours(points: Floats) -> tuple[Indices, Indices]:
    """Pairs, each once: a row with its nearest in each of several shares of the rows. That takes one search in all."""
    rows, pairs = np.arange(count := len(points)), []
    for share in range(min(NEIGHBOURS, count)):
        own = np.where(rows % NEIGHBOURS == share, rows // NEIGHBOURS, -1)
        found, _ = CenterIndex(Euclidean(), points[share::NEIGHBOURS].copy()).nearest_other(points, own)
        other = np.where(found < 0, rows, found * NEIGHBOURS + share)
        pairs.append((np.minimum(rows, other) * count + np.maximum(rows, other))[found >= 0])
    return np.divmod(np.unique(np.concatenate(pairs)), count)


@compiled
def _merge(means: Floats, totals: Floats, worth: Floats, first: Indices, second: Indices, wanted: int) -> Indices:
    """Returns the cluster that each has become part of. Equal ones are joined even past the number `wanted`.

    A cluster's `worth` is what dropping it would cost, and is in the heap as its pair with itself. A price in the heap
    is worked out again only when it comes to the top, if either cluster has grown since.
    """
    count = left = len(means)
    heir, grown_at, step = np.arange(count), np.zeros(count, np.int64), 1
    heap = [(0.0, first[pair], second[pair], 0) for pair in range(len(first))]
    for each in range(count):
        if worth[each] < np.inf:
            heap.append((0.0, each, each, 0))
    heapq.heapify(heap)
    while len(heap) and (left > wanted or heap[0][0] == 0):
        price, one, other, priced_at = heapq.heappop(heap)
        a, b = _last_heir(heir, one), _last_heir(heir, other)
        if a == DROPPED or b == DROPPED or (a == b and (one != other or a != one)):
            continue
        share = totals[b] / (totals[a] + totals[b])
        if priced_at <= max(grown_at[a], grown_at[b]):
            squared = 0.0
            for j in range(means.shape[1]):
                squared += (means[a, j] - means[b, j]) ** 2
            heapq.heappush(heap, (worth[a] if a == b else totals[a] * share * squared, a, b, step))
            continue
        if a != b:
            for j in range(means.shape[1]):
                means[a, j] += (means[b, j] - means[a, j]) * share
            totals[a], worth[a] = totals[a] + totals[b], worth[a] + worth[b] - price
        heir[b], grown_at[a] = DROPPED if a == b else a, step
        step, left = step + 1, left - 1
    for each in range(count):
        heir[each] = _last_heir(heir, each)
    return heir


@compiled
def _last_heir(heir: Indices, cluster: int) -> int:
    while cluster != DROPPED and heir[cluster] != cluster:
        cluster = heir[cluster]
    return cluster
