"""Exact pruning in few dimensions.

Each row goes to its nearest pivot. The centers are laid in rings around that pivot, and the row walks outwards until
the triangle inequality rules out the rest. Nothing is kept between calls, so the pivots always suit the rows at hand.
"""

import math

import numpy as np

from kcenter_spark.arrays import Estimates, Floats, Indices, Points, compiled_estimate, in_threads, inlined
from kcenter_spark.metrics import FLOAT32_FLOOR, FLOAT32_ROUNDING, Euclidean, Metric
from kcenter_spark.metrics.euclidean import frame
from kcenter_spark.search.estimates import UNSURE, aligned, in_frame, limits_in_frame
from kcenter_spark.search.panel_walk import PANEL, walk

MOST_DIMENSIONS = 24  # Past this, the bounds from bytes are faster even on clusters.
MOST_WALKED = 8  # Dimensions, times the share of the centers that a row meets. Past this, so they are too.
TRIAL_ROWS = 8
LEAST_ROWS, LEAST_CENTERS, LEAST_PAIRS = 1024, 400, 1 << 21  # With fewer, so is a matrix product.
PIVOTS_PER_ROOT = 4  # Of the number of centers: finding a row's pivot then takes about as long as its walk.
LISTING_WORK = 15  # Laying a center in a pivot's rings takes as long as walking past so many.
SAMPLE_PER_PIVOT = 12
RING_SHIFT, RINGS = 19, 1024  # A squared length's exponent and four more bits: rings 2% apart, over nine decades.
SAFELY = 1 + 1e-5  # Above what float32 loses in three lengths.
FARTHEST = 1e12  # Centers are within a few units of the origin. A row beyond this is left to exact arithmetic.
BLUR, LEAST_BLUR = 4 * FLOAT32_ROUNDING, math.sqrt(FLOAT32_FLOOR)


def suit(metric: Metric, points: Points, centers: Points) -> bool:
    is_large = len(points) >= LEAST_ROWS and len(centers) >= max(LEAST_CENTERS, LEAST_PAIRS / len(points))
    if not (is_large and isinstance(metric, Euclidean) and (d := points.shape[1]) <= MOST_DIMENSIONS):
        return False
    if d <= MOST_WALKED:
        return True
    k, pivots = len(centers), _pivot_count(len(centers), len(points))
    lengths = np.sqrt(metric.to_squared(metric.pairs(points[:: len(points) // TRIAL_ROWS].copy(), centers)))
    nearest = np.partition(lengths, [0, rank := k // (2 * pivots)], axis=1)  # A pivot is about as near as the latter.
    return bool(d * (pivots / k + np.mean(lengths <= nearest[:, [0]] + nearest[:, [rank]])) <= MOST_WALKED)


def _pivot_count(k: int, rows: int) -> int:
    return max(1, round(PIVOTS_PER_ROOT * math.sqrt(k / (1 + LISTING_WORK * k / rows)) / PANEL)) * PANEL


def labels(
    metric: Metric, points: Points, centers: Points, below: Floats | None, other_than: Indices | None
) -> Indices:
    """As those of `scan.nearest`, or UNSURE."""
    (origin, scale), (k, d) = frame(centers, points), centers.shape
    limits, moved = limits_in_frame(metric, below, len(points), scale), in_frame(centers, origin, scale)
    found, across = np.full(len(points), -1) if other_than is None else other_than.astype(np.int64), moved.T.copy()

    def search(own: slice) -> None:
        rows = in_frame(points[own], origin, scale)
        count, panels = _pivot_count(k, len(rows)), aligned(-(-k // PANEL), d + 1, PANEL)
        pivots = _pivots(rows[:: max(1, len(rows) // (SAMPLE_PER_PIVOT * count))].copy(), count, panels)
        room = np.empty((len(rows), d + 3), np.float32)  # NumPy's allocator is the faster for large arrays.
        _search(rows, pivots, moved, across, limits[own], found[own], panels, room)

    in_threads(search, len(points), 100 * d * math.sqrt(k))
    return found


@inlined
def _lay(points: Estimates, number: int, panels: Estimates, numbers: np.ndarray, place: int) -> None:
    d = points.shape[1]
    for j in range(d):
        panels[place // PANEL, j, place % PANEL] = points[number, j]
    numbers[place // PANEL, d, place % PANEL] = number


@inlined
def _fill_up(panels: Estimates, count: int) -> None:
    for place in range(count, -(-count // PANEL) * PANEL):
        for j in range(panels.shape[1] - 1):
            panels[place // PANEL, j, place % PANEL] = np.inf


@compiled_estimate
def _homes(rows: Estimates, pivots: Estimates, panels: Estimates) -> tuple[Indices, Estimates]:
    """Each row's nearest pivot, and its squared length to that."""
    (n, d), count, numbers = rows.shape, len(pivots), panels.view(np.int32)
    home, squared, edges = np.empty(n, np.int64), np.empty(n, np.float32), np.zeros(count // PANEL + 1, np.float32)
    for pivot in range(count):
        _lay(pivots, pivot, panels, numbers, pivot)
    edges[-1] = np.inf
    for i in range(n):
        least, _, pivot = walk(rows.ctypes.data + 4 * d * i, d, panels.ctypes.data, edges.ctypes.data, 0.0, 1.0, -1)
        home[i], squared[i] = max(pivot, 0), least
    return home, squared


@compiled_estimate
def _pivots(sample: Estimates, count: int, panels: Estimates) -> Estimates:
    """Half are rows, as dense as the rows are, and half are spread out, for the small clusters. Each goes to a mean."""
    (n, d), pivots = sample.shape, np.zeros((count, sample.shape[1]), np.float32)
    for i in range(n):
        for j in range(d):
            sample[i, j] = min(max(sample[i, j], -4), 4)
    running, squared, across = np.full(n, np.inf, np.float32), np.empty(n, np.float32), sample.T.copy()
    for pivot in range(count):
        chosen = pivot * n // count * 2 if pivot < count // 2 else running.argmax()
        for j in range(d):
            pivots[pivot, j] = sample[chosen, j]
        _squared_to(across, pivots[pivot], squared)
        for i in range(n):
            running[i] = min(running[i], squared[i])
    home, sizes = _homes(sample, pivots, panels)[0], np.zeros(count, np.float32)
    for i in range(n):
        sizes[home[i]] += 1
        for j in range(d):
            pivots[home[i], j] += (sample[i, j] - pivots[home[i], j]) / sizes[home[i]]
    return pivots


@compiled_estimate
def _squared_to(across: Estimates, point: Estimates, squared: Estimates) -> None:
    for i in range(len(squared)):
        squared[i] = 0
    for j in range(len(across)):
        value, own = point[j], across[j]
        for i in range(len(squared)):
            squared[i] += (own[i] - value) * (own[i] - value)


@compiled_estimate
def _rings(centers: Estimates, squared: Estimates, widest: float, panels: Estimates, edges: Estimates) -> None:
    """Lays out, ring by ring, each center that could be among the two nearest to a row within `widest` of the pivot."""
    least = second = np.float32(np.inf)
    for each in squared:
        least, second = min(least, each), min(second, max(least, each))
    reach = np.float32(((2 * widest + math.sqrt(second)) * SAFELY) ** 2)
    inmost = max(0, int(np.float32(reach).view(np.int32) >> RING_SHIFT) - RINGS + 1)
    bits, numbers, starts = squared.view(np.int32), panels.view(np.int32), np.zeros(RINGS + 1, np.int32)
    for center in range(len(squared)):
        if squared[center] <= reach:
            starts[max(0, (bits[center] >> RING_SHIFT) - inmost) + 1] += 1
    for ring in range(RINGS):
        starts[ring + 1] += starts[ring]
    for center in range(len(squared)):
        if squared[center] <= reach:
            ring = max(0, (bits[center] >> RING_SHIFT) - inmost)
            _lay(centers, center, panels, numbers, starts[ring])
            if starts[ring] % PANEL == 0:
                edge = np.int32((ring + inmost) << RING_SHIFT).view(np.float32)
                edges[starts[ring] // PANEL] = math.sqrt(edge) / SAFELY * (ring > 0)
            starts[ring] += 1
    _fill_up(panels, starts[RINGS])
    edges[-(-starts[RINGS] // PANEL)] = np.inf


@compiled_estimate
def _search(
    rows: Estimates,
    pivots: Estimates,
    centers: Estimates,
    across: Estimates,
    limits: Floats,
    labels: Indices,
    panels: Estimates,
    grouped: Estimates,
) -> None:
    """`labels` comes with each row's barred center.

    `grouped` gets the rows pivot by pivot, each with its length to the pivot, its limit, and its label.
    """
    (n, d), count, (home, to_home) = rows.shape, len(pivots), _homes(rows, pivots, panels)
    starts, widest, numbers = np.zeros(count + 1, np.int64), np.zeros(count), grouped.view(np.int32)
    for i in range(n):
        starts[home[i] + 1] += 1
    for pivot in range(count):
        starts[pivot + 1] += starts[pivot]
    free, norms = starts.copy(), np.zeros(count)
    for pivot in range(count):
        for j in range(d):
            norms[pivot] += np.float64(pivots[pivot, j]) ** 2
        norms[pivot] = math.sqrt(norms[pivot])
    for i in range(n):
        pivot = home[i]
        home[i] = place = free[pivot]
        free[pivot] += 1
        for j in range(d):
            grouped[place, j] = rows[i, j]
        grouped[place, d], grouped[place, d + 1] = math.sqrt(to_home[i]), min(limits[i], 2 * FARTHEST)
        numbers[place, d + 2] = labels[i]
        if grouped[place, d] < FARTHEST:
            widest[pivot] = max(widest[pivot], grouped[place, d])
    squared, edges = np.empty(len(centers), np.float32), np.empty(len(panels) + 1, np.float32)
    for pivot in range(count):
        if starts[pivot] == starts[pivot + 1]:
            continue
        _squared_to(across, pivots[pivot], squared)
        _rings(centers, squared, widest[pivot] * SAFELY + 3 * (BLUR * norms[pivot] + LEAST_BLUR), panels, edges)
        for place in range(starts[pivot], starts[pivot + 1]):
            length, limit = grouped[place, d], grouped[place, d + 1]
            if not length < FARTHEST:
                numbers[place, d + 2] = UNSURE
                continue
            # A length in float32 is right but for its last digits, give or take what rounding the row has moved it.
            blur = BLUR * (norms[pivot] + length) + LEAST_BLUR
            best, second, leader = walk(
                grouped.ctypes.data + 4 * (d + 3) * place,
                d,
                panels.ctypes.data,
                edges.ctypes.data,
                length * SAFELY + 3 * blur,
                limit * SAFELY + blur,
                numbers[place, d + 2],
            )
            best, second = math.sqrt(best), math.sqrt(second)
            reach = min(limit, best + blur) * SAFELY + blur
            numbers[place, d + 2] = UNSURE if second <= reach else leader if best <= reach else -1
    for i in range(n):
        labels[i] = numbers[home[i], d + 2]
