"""As `GroupSums`, for sparse rows: two digits for each column that a group has. The sums start from zero."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kcenter_spark.arrays.groups import largest_of_each, stretches
from kcenter_spark.arrays.kernels import compiled
from kcenter_spark.arrays.rows import for_kernels
from kcenter_spark.arrays.sparse_rows import Columns, SparseRows
from kcenter_spark.arrays.sums import DIGIT_BITS, LOWEST_PLACE, top_places
from kcenter_spark.arrays.types import Floats, Indices


@dataclass
class SparseSums:
    width: int
    top: Indices
    starts: Indices
    columns: Columns
    """In no order within a group."""
    digits: Indices

    @staticmethod
    def empty(groups: int, width: int) -> SparseSums:
        starts, columns = np.zeros(groups + 1, np.int64), np.empty(0, np.int32)
        return SparseSums(width, np.full(groups, LOWEST_PLACE), starts, columns, np.empty((0, 2), np.int64))

    def add(self, group: Indices, rows: Any, _: object, __: object, weights: Floats, ___: object) -> None:
        starts, columns, values = rows.arrays
        top = top_places(largest_of_each(group, _largest(starts, values) * weights, len(self.top)))
        digits = np.empty((len(values), 2), np.int64)
        _fill_digits(starts, values, weights * np.ldexp(1.0, -DIGIT_BITS * top)[group], digits)
        self.merge(SparseSums(self.width, top[group], starts, columns, digits), group)

    def __getitem__(self, groups: Indices) -> SparseSums:
        starts, places = stretches(self.starts, groups)
        return SparseSums(self.width, self.top[groups], starts, self.columns[places], self.digits.take(places, axis=0))

    def merge(self, other: SparseSums, into: Indices) -> SparseSums:
        top, order = self.top.copy(), np.argsort(into, kind="stable")
        np.maximum.at(top, into, other.top)
        mine = top - self.top, *map(for_kernels, (self.starts, self.columns, self.digits))
        theirs = top[into] - other.top, *map(for_kernels, (other.starts, other.columns, other.digits))
        firsts, place_of = into[order].searchsorted(np.arange(len(top) + 1)), np.zeros(self.width, np.int32)
        room = len(self.columns) + len(other.columns)
        # NumPy's allocator asks for huge pages, and numba's does not.
        columns, digits = np.empty(room, np.int32), np.zeros((room, 2), np.int64)
        self.top, self.starts = top, _merge(mine, theirs, order, firsts, place_of, columns, digits)
        self.columns, self.digits = columns[: self.starts[-1]], digits[: self.starts[-1]]
        return self

    def totals(self) -> Any:
        owners = np.repeat(np.arange(len(self.top)), np.diff(self.starts))
        values = np.ldexp(self.digits[:, 1] / 2**DIGIT_BITS + self.digits[:, 0], DIGIT_BITS * self.top[owners])
        order = np.argsort(owners * self.width + self.columns)
        return SparseRows.of(owners, self.columns[order], values[order], len(self.top), self.width)


@compiled
def _largest(starts: Indices, values: Floats) -> Floats:
    largest = np.zeros(len(starts) - 1)
    for row in range(len(largest)):
        for at in range(starts[row], starts[row + 1]):
            largest[row] = max(largest[row], abs(values[at]))
    return largest


@compiled
def _fill_digits(starts: Indices, values: Floats, scales: Floats, digits: Indices) -> None:
    for row in range(len(scales)):
        for at in range(starts[row], starts[row + 1]):
            term = values[at] * scales[row]
            digits[at, 0] = whole = np.int64(term)
            digits[at, 1] = np.int64((term - whole) * 2.0**DIGIT_BITS)


@compiled
def _merge(
    mine: Any, theirs: Any, order: Indices, firsts: Indices, place_of: Columns, columns: Columns, sums: Indices
) -> Indices:
    """Group by group, so that `place_of` and the group's sums stay in the cache. Each side begins with its rises."""
    starts = np.zeros(len(firsts), np.int64)
    for group in range(len(firsts) - 1):
        count = _add_row(mine, group, starts[group], starts[group], place_of, columns, sums)
        for turn in range(firsts[group], firsts[group + 1]):
            count = _add_row(theirs, order[turn], starts[group], count, place_of, columns, sums)
        starts[group + 1] = count
    return starts


@compiled
def _add_row(side: Any, row: int, first: int, count: int, place_of: Columns, columns: Columns, sums: Indices) -> int:
    rises, starts, own_columns, digits = side
    is_level, is_one_below = np.int64(rises[row] == 0), np.int64(rises[row] == 1)
    for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        column = np.uint32(own_columns[at])
        is_new = place_of[column] <= first  # It holds one more than a place, perhaps of an earlier group.
        place = np.uint64(count if is_new else place_of[column] - 1)
        columns[place], place_of[column], count = column, place + np.uint64(1), count + is_new
        sums[place, 0] += is_level * digits[at, 0]
        sums[place, 1] += is_level * digits[at, 1] + is_one_below * digits[at, 0]
    return count
