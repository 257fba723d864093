"""Exact answers from comparing every row with every center, in tiles that stay in cache."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kcenter_spark.arrays import Estimates, Floats, Indices, Mask, Points, compiled, width_of
from kcenter_spark.metrics import Metric, Screen
from kcenter_spark.search.byte_bounds import ByteBounds, can_bound
from kcenter_spark.search.estimates import UNSURE

TILE_ENTRIES = 1 << 17  # 512 KB of float32, which stays in the second-level cache.
TILE_CENTERS = 256  # Leaves a tile wide enough for the product to run at full speed.
STRIP_ROWS = 1 << 14  # Enough rows to hide NumPy's calls.
STRIP_VALUES = 1 << 19  # The prepared rows stay in cache while they meet every center.
TABLE_WORK = 100_000  # Exact differences that take as long as the calls of a screen.
AT_ONCE = 4  # Centers between stores. With one, the compiler makes masked stores: 15 times as slow on some AMD chips.
PREFIX_STEP = 48  # Rows that are settled leave after this many centers.


def spans(count: int, step: int) -> Iterator[slice]:
    for start in range(0, count, step):
        yield slice(start, min(start + step, count))


def nearest(
    metric: Metric,
    points: Points,
    centers: Points,
    below: Floats | None = None,
    other_than: Indices | None = None,
    bounds: ByteBounds | None = None,
) -> tuple[Indices, Floats]:
    """Each row's nearest center, the first one on a tie, and the distance to it.

    A row with no center closer than its `below` may get (-1, inf) instead.
    A row never gets the center that is its `other_than`.
    """
    if len(points) * len(centers) * (width_of(points) + 8) <= TABLE_WORK and other_than is None:
        label = (table := metric.pairs(points, centers)).argmin(axis=1)
        return label, table[np.arange(len(points)), label]
    if not can_bound(metric, points, centers):
        return nearest_by_screen(metric, points, centers, below, other_than)
    label = (bounds or ByteBounds(metric, centers, points)).labels(points, below, other_than)

    def by_screen(rows: Points, below: Floats | None, other_than: Indices | None) -> tuple[Indices, Floats]:
        return nearest_by_screen(metric, rows, centers, below, other_than)

    return completed(metric, points, centers, below, other_than, label, by_screen)


def completed(
    metric: Metric,
    points: Points,
    centers: Points,
    below: Floats | None,
    other_than: Indices | None,
    label: Indices,
    search: Callable[[Points, Floats | None, Indices | None], tuple[Indices, Floats]],
) -> tuple[Indices, Floats]:
    """The labels with their exact distances. Rows that are UNSURE are left to `search`."""
    distance, found = np.full(len(points), np.inf), np.flatnonzero(label >= 0)
    distance[found] = metric.paired(points, found, centers, label[found])
    if len(rest := np.flatnonzero(label == UNSURE)):
        limits, barred = None if below is None else below[rest], None if other_than is None else other_than[rest]
        some = points if len(rest) == len(points) else points.take(rest, axis=0)
        label[rest], distance[rest] = search(some, limits, barred)
    return label, distance


def nearest_by_screen(
    metric: Metric, points: Points, centers: Points, below: Floats | None = None, other_than: Indices | None = None
) -> tuple[Indices, Floats]:
    """As `nearest`, with no pruning."""
    label = np.full(len(points), -1)
    distance = np.full(len(points), np.inf)
    screen = metric.screen(centers, points)
    for strip in _strips(points):
        prepared, slack = screen.prepare(points[strip])
        barred = None if other_than is None else other_than[strip]
        least, second, guess = _two_least(screen, prepared, barred)
        rival_limit = screen.ceiling((np.maximum(least, 0) + slack) / (1 - screen.relative), slack)
        wanted = least < np.inf
        if below is not None:
            wanted &= least <= screen.ceiling(screen.key(below[strip]), slack)
        contested = second <= rival_limit

        clear = np.flatnonzero(wanted & ~contested)
        rows, winners = clear + strip.start, guess[clear].astype(np.int64)
        label[rows] = winners
        distance[rows] = metric.paired(points, rows, centers, winners)

        unclear = np.flatnonzero(wanted & contested)
        for part, among, table in _tiles(screen, prepared[unclear], None if barred is None else barred[unclear]):
            rivals, rows = _true_cells(table <= rival_limit[unclear[part]])
            rows, rivals = unclear[part][rows] + strip.start, rivals + among.start
            keep_closer(rows, rivals, metric.paired(points, rows, centers, rivals), label, distance)
    return label, distance


def within(metric: Metric, points: Points, centers: Points, radius: float) -> Iterator[tuple[slice, slice, Mask]]:
    """Tiles of (rows, centers, whether each of those centers is within `radius` of each row)."""
    screen = metric.screen(centers, points)
    key = screen.key(np.array([radius]))
    for strip in _strips(points):
        prepared, slack = screen.prepare(points[strip])
        floor, ceiling = _as_float32(screen.floor(key, slack)), _as_float32(screen.ceiling(key, slack))
        for part, among, table in _tiles(screen, prepared):
            close, unclear = _classify(table, floor[part], ceiling[part])
            first = strip.start + part.start
            if unclear:
                down, across = _true_cells(close ^ (table <= ceiling[part]))
                close[down, across] = metric.paired(points, across + first, centers, down + among.start) <= radius
            yield slice(first, strip.start + part.stop), among, close


def maybe_most_central(metric: Metric, points: Points, members: Points, count: int) -> Indices:
    """Rows among which are the `count` distinct values of least distance to the farthest member."""
    screen = metric.screen(members, points)
    prepared, slack = screen.prepare(points)
    farthest = screen.table(prepared, 0, len(members)).max(axis=0)
    at_most = (np.maximum(farthest, 0) + slack) / (1 - screen.relative)
    # Equal rows may get different estimates, so a value is known to be new only once the ranges part.
    limit = -np.inf
    for _ in range(count):
        limit = at_most[farthest > screen.ceiling(np.array([limit]), slack)].min(initial=np.inf)
    return np.flatnonzero(farthest <= screen.ceiling(np.array([limit]), slack))


def beyond_a_prefix(metric: Metric, points: Points, centers: Points, limits: Floats) -> Mask:
    """The rows that, for some j, are farther than limits[j] from all of centers[: j + 1]."""
    screen = metric.screen(centers, points)
    key = screen.key(limits)
    no_slack = np.zeros(1)
    floors, ceilings = _as_float32(screen.floor(key, no_slack)), _as_float32(screen.ceiling(key, no_slack))
    least_floor_from = np.minimum.accumulate(floors[::-1])[::-1]
    beyond, unclear = np.zeros(len(points), bool), np.zeros(len(points), bool)
    for strip in _strips(points):
        prepared, slack = screen.prepare(points[strip])
        rows = np.arange(strip.start, strip.stop)
        running = np.full(len(rows), np.inf, np.float32)
        for among in spans(len(centers), PREFIX_STEP):
            over_floor, over_ceiling = np.full((2, len(rows)), -np.inf, np.float32)
            for part in spans(len(rows), TILE_ENTRIES // PREFIX_STEP):
                table = screen.table(prepared[part], among.start, among.stop)
                _track_excess(
                    table, floors[among], ceilings[among], running[part], over_floor[part], over_ceiling[part]
                )
            proven = over_ceiling > slack
            beyond[rows[proven]] = True
            unclear[rows[over_floor >= -slack]] = True
            if among.stop < len(centers):
                alive = np.flatnonzero(~proven & (running + slack >= least_floor_from[among.stop]))
                if len(alive) < 0.8 * len(rows):
                    rows, running, slack = rows[alive], running[alive], slack[alive]
                    prepared = prepared.take(alive, axis=0)
    rows = np.flatnonzero(unclear & ~beyond)
    for part in spans(len(rows), TILE_ENTRIES // PREFIX_STEP):
        beyond[rows[part]] = _exactly_beyond_a_prefix(metric, points[rows[part]], centers, limits)
    return beyond


def _exactly_beyond_a_prefix(metric: Metric, points: Points, centers: Points, limits: Floats) -> Mask:
    beyond = np.zeros(len(points), bool)
    rows, running = np.arange(len(points)), np.full(len(points), np.inf)
    for among in spans(len(centers), PREFIX_STEP):
        table = np.minimum(np.minimum.accumulate(metric.pairs(points[rows], centers[among]), axis=1), running[:, None])
        beyond[rows] = (table > limits[among]).any(axis=1)
        alive = ~beyond[rows] & (table[:, -1] > limits[among.stop :].min(initial=np.inf))
        rows, running = rows[alive], table[alive, -1]
        if not len(rows):
            break
    return beyond


def _strips(points: Points) -> Iterator[slice]:
    return spans(len(points), min(STRIP_ROWS, max(256, STRIP_VALUES // width_of(points))))


def _tiles(screen: Screen, prepared: Any, barred: Indices | None = None) -> Iterator[tuple[slice, slice, Estimates]]:
    count = len(screen.centers)
    height = -(-count // -(-count // TILE_CENTERS))
    for part in spans(len(prepared), TILE_ENTRIES // height // 32 * 32):
        for among in spans(count, height):
            table = screen.table(prepared[part], among.start, among.stop)
            if barred is not None:
                across = np.flatnonzero((barred[part] >= among.start) & (barred[part] < among.stop))
                table[barred[part][across] - among.start, across] = np.inf
            yield part, among, table


def _two_least(screen: Screen, prepared: Any, barred: Indices | None) -> tuple[Estimates, Estimates, NDArray[np.int32]]:
    least, second = np.full((2, len(prepared)), np.inf, np.float32)
    label = np.zeros(len(prepared), np.int32)
    for part, among, table in _tiles(screen, prepared, barred):
        _track_two_least(table, among.start, least[part], second[part], label[part])
    return least, second, label


def _true_cells(table: Mask) -> tuple[Indices, Indices]:
    return np.divmod(np.flatnonzero(table), table.shape[1])


def _as_float32(values: Floats) -> Estimates:
    return np.clip(values, -1e38, 1e38).astype(np.float32)


@compiled
def _track_two_least(
    table: Estimates, first: int, least: Estimates, second: Estimates, label: NDArray[np.int32]
) -> None:
    last = table.shape[0] - 1
    for start in range(0, last + 1, AT_ONCE):
        for i in range(table.shape[1]):
            best, runner_up, leader = least[i], second[i], label[i]
            for step in range(AT_ONCE):
                value = table[min(start + step, last), i] + np.float32(0 if start + step <= last else np.inf)
                loser = best if value < best else value
                runner_up = loser if loser < runner_up else runner_up
                leader = np.int32(first + start + step) if value < best else leader
                best = value if value < best else best
            least[i], second[i], label[i] = best, runner_up, leader


@compiled
def keep_closer(rows: Indices, rivals: Indices, exact: Floats, label: Indices, distance: Floats) -> None:
    for pair in range(len(rows)):
        if exact[pair] < distance[rows[pair]]:
            distance[rows[pair]] = exact[pair]
            label[rows[pair]] = rivals[pair]


@compiled
def _classify(table: Estimates, floor: Estimates, ceiling: Estimates) -> tuple[Mask, bool]:
    close = np.empty(table.shape, np.bool_)
    unclear = False
    for j in range(table.shape[0]):
        for i in range(table.shape[1]):
            close[j, i] = table[j, i] < floor[i]
            unclear |= (table[j, i] >= floor[i]) & (table[j, i] <= ceiling[i])
    return close, unclear


@compiled
def _track_excess(
    table: Estimates,
    floors: Estimates,
    ceilings: Estimates,
    running: Estimates,
    over_floor: Estimates,
    over_ceiling: Estimates,
) -> None:
    last = table.shape[0] - 1
    for start in range(0, last + 1, AT_ONCE):
        for i in range(table.shape[1]):
            least, above_floor, above_ceiling = running[i], over_floor[i], over_ceiling[i]
            for step in range(AT_ONCE):
                j = min(start + step, last)
                least = table[j, i] if table[j, i] < least else least
                above_floor = least - floors[j] if least - floors[j] > above_floor else above_floor
                above_ceiling = least - ceilings[j] if least - ceilings[j] > above_ceiling else above_ceiling
            running[i], over_floor[i], over_ceiling[i] = least, above_floor, above_ceiling
