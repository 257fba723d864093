"""Sums by group whose every bit is independent of the order of their terms.

Each term is cut into integer digits at fixed powers of two, and a group keeps the few highest
digits that any of its terms reaches (after Demmel and Nguyen's binned summation). Integer addition
has no order, and one huge value costs no other group its precision.
"""

import copy

import numpy as np

from kcenter_spark.arrays.groups import largest_of_each
from kcenter_spark.arrays.kernels import compiled, inlined
from kcenter_spark.arrays.types import Floats, Indices, Mask, Points

DIGIT_BITS = 26  # Leaves room for 2^37 terms.
LOWEST_PLACE = -35  # Below the square of the least value that is allowed.


def top_places(largest: Floats) -> Indices:
    """Those of the highest digits."""
    return np.where(largest > 0, np.frexp(largest)[1] // DIGIT_BITS, LOWEST_PLACE).astype(np.int64)


class GroupSums:
    def __init__(self, groups: int, width: int, digits: int = 3) -> None:
        """With two digits or three."""
        self._top = np.full(groups, LOWEST_PLACE)
        self._digits = np.zeros((groups, digits, width), np.int64)
        self._is_used = np.zeros(groups, bool)

    @property
    def width(self) -> int:
        return int(self._digits.shape[2])

    def add(
        self, group: Indices, values: Points, origins: Points, origin_of: Indices, weights: Floats, bounds: Floats
    ) -> None:
        """Add weights[i]·(values[i] - origins[origin_of[i]]) to group[i]. No entry of that may exceed bounds[i]."""
        largest = largest_of_each(group, bounds, len(self._top))
        self._raise_to(top_places(largest))
        self._is_used[group] = True
        _add(self._digits, np.ldexp(1.0, -DIGIT_BITS * self._top), group, values, origins, origin_of, weights)

    def add_numbers(self, group: Indices, numbers: Floats) -> None:
        zeros = np.zeros(len(numbers), np.int64)
        self.add(group, numbers[:, None], np.zeros((1, 1)), zeros, np.ones(len(numbers)), np.abs(numbers))

    def __getitem__(self, groups: Indices) -> GroupSums:
        some = copy.copy(self)
        some._top, some._digits, some._is_used = self._top[groups], self._digits[groups], self._is_used[groups]
        return some

    def merge(self, other: GroupSums, into: Indices | slice = slice(None)) -> GroupSums:
        """`into` gives a different group of these for each of the other's."""
        top = self._top.copy()
        top[into] = other._top
        self._raise_to(top)
        other._raise_to(self._top[into])
        self._digits[into] += other._digits
        self._is_used[into] = True
        return self

    def totals(self) -> Floats:
        total = np.zeros(self._digits[:, 0].shape)
        for digit in reversed(range(self._digits.shape[1])):
            total = total / 2**DIGIT_BITS + self._digits[:, digit]
        return np.ldexp(total, DIGIT_BITS * self._top[:, None])

    def _raise_to(self, top: Indices) -> None:
        _raise(self._digits, self._top, self._is_used, top)


@compiled
def _raise(digits: Indices, top: Indices, is_used: Mask, wanted: Indices) -> None:
    for group in range(len(top)):
        # A group that has no term yet is left untouched, so that its memory is never asked for.
        if is_used[group] and wanted[group] > top[group]:
            for place in range(digits.shape[1] - 1, -1, -1):
                source = place - (wanted[group] - top[group])
                for j in range(digits.shape[2]):
                    digits[group, place, j] = digits[group, source, j] if source >= 0 else 0
        top[group] = max(top[group], wanted[group])


@compiled
def _add(
    digits: Indices,
    scales: Floats,
    group: Indices,
    values: Points,
    origins: Points,
    origin_of: Indices,
    weights: Floats,
) -> None:
    for i in range(len(group)):
        home, own, origin = digits[group[i]], values[i], origins[origin_of[i]]
        weight, scale, first, second = weights[i], scales[group[i]], home[0], home[1]
        for j in range(len(own)):
            high, middle, _ = _cut((np.float64(own[j]) - origin[j]) * weight * scale)
            first[j] += high
            second[j] += middle
        for j in range(len(own) if len(home) > 2 else 0):
            home[2, j] += _cut((np.float64(own[j]) - origin[j]) * weight * scale)[2]


@inlined
def _cut(term: float) -> tuple[int, int, int]:
    """Without AVX-512, only int32 converts in vector lanes."""
    high = np.int32(term)
    rest = (term - high) * 2.0**DIGIT_BITS
    middle = np.int32(rest)
    return high, middle, np.int32((rest - middle) * 2.0**DIGIT_BITS)  # type: ignore[return-value]
