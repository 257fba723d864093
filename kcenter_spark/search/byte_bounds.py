"""Exact pruning of wide rows: products of bytes bound every distance from below, and few centers get past the bound.

Each point p is rounded to bytes, as p' with the error e. For any λ > 0, by Cauchy-Schwarz,
    |x - c|² >= |x|² + |c|² - 2x'·c' - (|e_x|² + |e_c|²)/λ - λ(|x'|² + |c|²).
That is one term for the row, one for the center, and their product in integers. Where rows have leading
directions, their sketches stand for them in the bound.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kcenter_spark.arrays import Estimates, Floats, Indices, Points, compiled_estimate, in_threads, inlined
from kcenter_spark.metrics import FLOAT32_FLOOR, FLOAT32_ROUNDING, Euclidean, Metric
from kcenter_spark.metrics.euclidean import frame
from kcenter_spark.search.byte_vectors import (
    CENTER_LEVELS,
    HAS_BYTE_PRODUCTS,
    PANEL,
    ROW_LEVELS,
    TILE_ROWS,
    bits_at_most,
    fill_tile,
    least_of_panels,
    lowest_bit,
)
from kcenter_spark.search.estimates import UNSURE, aligned, in_frame, limits_in_frame
from kcenter_spark.search.leading_directions import TRIAL_ROWS, LeadingDirections

# With less, rounding to bytes takes longer than a float32 product.
LEAST_CENTERS, LEAST_ROWS, LEAST_DIMENSIONS, LEAST_CENTER_VALUES = 48, 96, 6, 3000
STRIP_ROWS = 48  # They meet a panel while it is in the nearest cache.
CACHED_BYTES = 1 << 19  # Centers that fit the second-level cache need no strips.
CHUNK_CENTERS = 1024  # A tile's bounds for so many fit the nearest cache.
CENTERS_PER_RIVAL, SPARE_RIVALS = 12, 6  # Measuring one center takes as long as 12 in a float32 product.
BALANCE = (0.002, 0.1)  # The range of λ. It is best at the points' relative error.
SAFELY = 1.01  # Above the rounding of a squared error.
MOVED_VALUES = 1 << 17  # The rows that are in float32 at a time stay in the second-level cache.


def can_bound(metric: Metric, points: Points, centers: Points) -> bool:
    if not isinstance(centers, np.ndarray):
        return False
    is_large = len(centers) >= LEAST_CENTERS and len(points) >= LEAST_ROWS and centers.size >= LEAST_CENTER_VALUES
    is_large = is_large and centers.shape[1] >= LEAST_DIMENSIONS
    return HAS_BYTE_PRODUCTS and is_large and isinstance(metric, Euclidean)


class ByteBounds:
    """It is laid out for this machine's processor, and must not be sent to another."""

    def __init__(self, metric: Metric, centers: Points, points: Points) -> None:
        """For rows like `points`, though it is right for any."""
        self._metric, (self._origin, self._scale) = metric, frame(centers, points)
        self._centers = in_frame(centers, self._origin, self._scale)
        typical = in_frame(points[:: max(1, len(points) // TRIAL_ROWS)].copy(), self._origin, self._scale)
        directions = LeadingDirections.of(self._centers, typical, len(points))
        self._sketched = _Packed.of(self._centers, directions) if directions else None

    def labels(self, points: Points, below: Floats | None, other_than: Indices | None) -> Indices:
        """As those of `scan.nearest`, or UNSURE."""
        limits = limits_in_frame(self._metric, below, len(points), self._scale)
        barred = np.full(len(points), -1) if other_than is None else other_than.astype(np.int64)
        labels = self._search(self._sketched or self._whole, points, limits, barred.copy())
        if self._sketched and len(rest := np.flatnonzero(labels == UNSURE)) >= LEAST_ROWS:
            labels[rest] = self._search(self._whole, points.take(rest, axis=0), limits[rest], barred[rest])
        return labels

    @cached_property
    def _whole(self) -> _Packed:
        return _Packed.of(self._centers, None)

    def _search(self, packed: _Packed, points: Points, limits: Floats, labels: Indices) -> Indices:
        """`labels` comes with each row's barred center. `limits` are lengths in the frame."""
        size, chunk = packed.words.nbytes, min(CHUNK_CENTERS, len(packed.words) * PANEL)
        step = max(1, MOVED_VALUES // points.shape[1] // STRIP_ROWS) * STRIP_ROWS

        def search(own: slice) -> None:
            # One spare panel, or all its rows would compete for the same sets of the cache.
            table = aligned(TILE_ROWS if size <= CACHED_BYTES else STRIP_ROWS, chunk + PANEL)
            rivals = np.empty((2 * len(table), 1 + SPARE_RIVALS + len(self._centers) // CENTERS_PER_RIVAL), np.int32)
            first, unsure = own.start, 0
            while first < own.stop and unsure <= (first - own.start) // 2:  # Past that, bounds do not suit these rows.
                part = slice(first, first := min(own.stop, first + (step if first > own.start else STRIP_ROWS)))
                moved = in_frame(points[part], self._origin, self._scale)
                sketches = packed.directions.sketches(moved) if packed.directions else moved
                unsure += _search(
                    moved, sketches, self._centers, *packed[1:], limits[part].copy(), labels[part], table, rivals
                )
            labels[first : own.stop] = UNSURE

        in_threads(search, len(points), size + 16 * len(self._centers) + 32 * points.shape[1])
        return labels


class _Packed(NamedTuple):
    directions: LeadingDirections | None
    words: Estimates
    terms: Estimates
    balance: float
    slack: float

    @staticmethod
    def of(centers: Estimates, directions: LeadingDirections | None) -> _Packed:
        k, d = (sketches := directions.sketches(centers) if directions else centers).shape
        panels, slack = -(-k // PANEL), _rounding(d) + (directions.slack if directions else 0)
        words, terms = aligned(panels, -(-d // 4), PANEL), aligned(panels, 2, PANEL)
        return _Packed(directions, words, terms, _pack(sketches, slack, words.view(np.int32), terms), slack)


def _rounding(d: int) -> float:
    """Above what float32 loses in a bound, as a share of |x|² + |c|²."""
    return 8 * (d + 16) * FLOAT32_ROUNDING


@inlined
def _round(
    points: Estimates, row: int, levels: int, digits: np.ndarray, at: int
) -> tuple[float, float, float, float, int]:
    """Fills digits[at]. Returns the step between levels, |p|², |p'|², |e|², and the digits' sum."""
    squared, widest = np.float32(0), np.int32(0)
    for j in range(points.shape[1]):
        value = points[row, j]
        squared += value * value
        widest = max(
            widest, np.int32(np.float32(value).view(np.int32) & 0x7FFFFFFF)
        )  # Integers compare in vector lanes.
    is_in_range = 1e-25 < squared < 1e25  # Otherwise every digit is 0.
    step = np.float32(np.int32(widest).view(np.float32) / levels if is_in_range else 0)
    inverse = np.float32(1 / step if is_in_range else 0)
    kept, error, total = np.float32(0), np.float32(0), np.int32(0)
    for j in range(points.shape[1]):
        level = np.rint(points[row, j] * inverse)
        digits[at, j] = np.int32(level)
        total = np.int32(total + np.int32(level))
        kept += level * level
        error += (points[row, j] - level * step) * (points[row, j] - level * step)
    return float(step), float(squared), float(kept * step * step), float(error), int(total)


@compiled_estimate
def _pack(centers: Estimates, slack: float, packed: np.ndarray, terms: Estimates) -> float:
    """Returns λ."""
    k, share = len(centers), 0.0
    digits, sizes = np.zeros((1, 4 * packed.shape[1]), np.int8), np.empty((k, 2))
    unsigned = np.empty(digits.shape[1], np.uint8)
    words = unsigned.view(np.int32)
    for center in range(k):
        step, squared, _, error, _ = _round(centers, center, CENTER_LEVELS, digits, 0)
        for j in range(len(unsigned)):
            unsigned[j] = digits[0, j] + CENTER_LEVELS + 1
        for word in range(len(words)):
            packed[center // PANEL, word, center % PANEL] = words[word]
        terms[center // PANEL, 0, center % PANEL], sizes[center, 0], sizes[center, 1] = step, squared, error
        share += math.sqrt(error / squared) if step else 0.0
    balance = min(max(share / k, BALANCE[0]), BALANCE[1])
    for center in range(k):
        base = sizes[center, 0] * (1 - balance - slack) - SAFELY * sizes[center, 1] / balance
        terms[center // PANEL, 1, center % PANEL] = base
    for spare in range(k, len(terms) * PANEL):
        terms[-1, 0, spare % PANEL], terms[-1, 1, spare % PANEL] = 0, np.inf
    return balance


@inlined
def _measure(
    points: Estimates, row: int, centers: Estimates, center: int, i: int, best: Floats, second: Floats, leader: Indices
) -> None:
    squared = np.float32(0)
    for j in range(points.shape[1]):
        gap = points[row, j] - centers[center, j]
        squared += gap * gap
    length = math.sqrt(np.float64(squared))
    if length < best[i]:
        leader[i] = center
    best[i], second[i] = min(best[i], length), min(second[i], max(best[i], length))


@compiled_estimate
def _search(
    points: Estimates,
    sketches: Estimates,
    centers: Estimates,
    packed: Estimates,
    terms: Estimates,
    balance: float,
    slack: float,
    limits: Floats,
    labels: Indices,
    table: Estimates,
    rivals: np.ndarray,
) -> int:
    """Returns how many rows are unsure. `rivals` has room for each row's list of them, and then for their bounds."""
    (k, d), words, (strip, stride), width = centers.shape, packed.shape[1], table.shape, table.shape[1] - PANEL
    digits, starts = np.zeros((strip, 4 * words), np.int8), np.zeros((strip, 2), np.int32)
    factors = starts.view(np.float32)
    base, blur, best, second = np.empty(strip), np.empty(strip), np.empty(strip), np.empty(strip)
    leader, listed, lowest = np.empty(strip, np.int64), np.empty(strip, np.int64), np.empty(strip, np.float32)
    room, rival_bounds = rivals.shape[1] - 1, rivals.view(np.float32)[strip:]
    # A length in float32 is within this factor of the true one, give or take the row's blur.
    factor, unsure = 1 + (d + 16) * FLOAT32_ROUNDING, 0
    for first in range(0, len(points), strip):
        count = min(strip, len(points) - first)
        for i in range(count):
            step, squared, kept, error, total = _round(sketches, first + i, ROW_LEVELS, digits, i)
            starts[i, 0], factors[i, 1] = -(CENTER_LEVELS + 1) * total, -2 * step
            base[i] = squared * (1 - slack) - balance * kept - SAFELY * error / balance - FLOAT32_FLOOR
            blur[i] = 4 * FLOAT32_ROUNDING * math.sqrt(squared) + math.sqrt(FLOAT32_FLOOR)
            best[i], second[i], lowest[i], leader[i] = np.inf, np.inf, np.inf, -1
            listed[i] = 0 if squared < 1e25 else room + 1
            limits[first + i] *= factor
        for chunk in range(0, k, width):
            panels = min(width, k - chunk + PANEL - 1) // PANEL
            for panel in range(panels):
                own = chunk // PANEL + panel
                for i in range(0, count, TILE_ROWS):
                    fill_tile(
                        digits.ctypes.data + 4 * words * i,
                        starts.ctypes.data + 8 * i,
                        packed.ctypes.data + 4 * words * PANEL * own,
                        terms.ctypes.data + 8 * PANEL * own,
                        words,
                        table.ctypes.data + 4 * (stride * i + PANEL * panel),
                        stride,
                    )
            for i in range(count):
                row, bounds = first + i, np.int64(table.ctypes.data) + 4 * stride * i
                if chunk <= labels[row] < min(k, chunk + width):
                    table[i, labels[row] - chunk] = np.inf
                least = least_of_panels(bounds, panels)
                if listed[i] > room or least + base[i] > limits[row] ** 2:
                    continue
                # A center of least bound so far is measured at once, as it leaves the fewest rivals.
                at_once = np.float32(-np.inf)
                if least < lowest[i]:
                    at_once = lowest[i] = least
                for sweep in range(0 if at_once == least else 1, 2):
                    ceiling = np.float32(min(limits[row] ** 2 - base[i], 1e37)) if sweep else least
                    for panel in range(panels):
                        bits = bits_at_most(bounds + 4 * PANEL * panel, ceiling)
                        while bits and listed[i] <= room:
                            place = PANEL * panel + lowest_bit(bits)
                            bits &= bits - 1
                            if chunk + place >= k or (table[i, place] > at_once) != (sweep == 1):
                                continue
                            rivals[i, listed[i]], rival_bounds[i, listed[i]] = chunk + place, table[i, place]
                            listed[i] += 1
                            if not sweep:
                                rival_bounds[i, listed[i] - 1] = np.inf
                                _measure(points, row, centers, chunk + place, i, best, second, leader)
                                limits[row] = min(limits[row], (best[i] + blur[i]) * factor)
        for i in range(count):
            row = first + i
            for at in range(listed[i] if listed[i] <= room else 0):
                if rival_bounds[i, at] + base[i] <= min(limits[row] ** 2, 1e300):
                    _measure(points, row, centers, rivals[i, at], i, best, second, leader)
                    limits[row] = min(limits[row], (best[i] + blur[i]) * factor)
            reach = limits[row] * factor + blur[i]
            is_unsure = listed[i] > room or second[i] <= reach
            labels[row] = UNSURE if is_unsure else leader[i] if best[i] <= reach else -1
            unsure += is_unsure
    return unsure
