"""The pass of k-means: each center's cell, with its weight, its mean and its cost."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from kcenter_spark.algorithms.kmeans.objective import is_spherical, loss
from kcenter_spark.arrays import (
    Floats,
    GroupSums,
    Hashes,
    Indices,
    Points,
    SparseSums,
    compiled,
    largest_of_each,
    split_by,
)
from kcenter_spark.passes import Block, Coverage, Dataset
from kcenter_spark.search import CenterIndex

CELL_OVERHEAD_BYTES = 100  # A cell's number, size, radius, weight and cost.
RANGE_BYTES = 4 << 20  # A record that is large for Spark, and small for any heap.
SPARSE_RANGES = 16  # Times that: their size is only a bound.
SPARSE_SUM_BYTES = 20  # A column and two digits.
DRIVER_BYTES = 64 << 20  # The driver adds up this much in less time than a shuffle takes.


type _Range = tuple[int, Floats, Floats, Hashes]
"""Its first center; a row of size, radius, weight and cost for each center; their offsets; their nearest rows."""


@dataclass(frozen=True)
class ClusterSums:
    coverage: Coverage
    weights: Floats
    offsets: Floats
    """For each center, the weighted sum of its rows' differences from it. For sparse rows, from zero."""
    cost: float
    nearest_rows: Hashes
    """If they were asked for: in each cell that has weight, the hash of the row with weight nearest to its center."""


class Search(Protocol):
    centers: CenterIndex

    def nearest(self, block: Block) -> tuple[Indices, Floats]: ...


def cluster_sums(
    data: Dataset, centers: Points, digits: int = 0, search: Search | None = None, finds_rows: bool = False
) -> ClusterSums:
    """The offsets get `digits` digits of 26 bits. With none they are left out, which spares most of the work.

    A task sends only the cells that it has rows of. The executors finish large sums, by range of centers.
    """
    index, (k, d) = search.centers if search else CenterIndex(data.metric, centers), centers.shape
    nearest = search.nearest if search else lambda block: index.nearest(block.points)
    form = _Form(d * bool(digits), digits or 2, data.is_sparse and digits > 0)
    # A cell of sparse rows has no more columns than its rows have values.
    width = min(form.d, -(-data.n * data.budget.row_values // k)) if form.is_sparse else form.d
    cell_bytes = (SPARSE_SUM_BYTES if form.is_sparse else 8 * digits) * width + CELL_OVERHEAD_BYTES
    step = max(1, min(RANGE_BYTES * (SPARSE_RANGES if form.is_sparse else 1), data.allowance // 4) // cell_bytes)
    finish, most = partial(_finished, k, form, step), k if form.is_sparse else data.engine.task_bytes // cell_bytes
    with data.shared(partial(_of_task, index, nearest, finds_rows, form, step, most)) as task:
        ranges = data.blocks().map(lambda blocks: task.value(blocks))
        if k * cell_bytes * data.tasks <= min(data.allowance, DRIVER_BYTES):
            parts = list(finish(data.collect(ranges)))
        else:
            count = min(-(-k // step), max(data.engine.slots, 1 + k * cell_bytes // data.engine.task_bytes))
            keyed = ranges.map(lambda own: ((int(cells.centers[0]) // step % count, cells) for cells in own))
            finished, size = keyed.shuffle(count).map(finish), 8 * k * (width + 5)
            with finished.keep() if size > data.allowance else nullcontext(finished) as kept:
                parts = data.collect_in_waves(kept, size, partial(_wave, step))
    found = {part[0]: part for part in parts}
    in_order = [
        found.get(first) or form.empty(np.arange(first, min(first + step, k))).totals() for first in range(0, k, step)
    ]
    table, offsets, nearest_rows = (np.concatenate([part[at] for part in in_order]) for at in (1, 2, 3))
    sizes, radii, weights, costs = table.T.copy()
    coverage = Coverage(float(radii.max()), sizes.astype(np.int64), radii, 0)
    weights = sizes if data.columns.weight is None else weights
    return ClusterSums(coverage, weights, offsets, math.fsum(costs), nearest_rows)


@dataclass(frozen=True)
class _Form:
    d: int
    digits: int
    is_sparse: bool

    def empty(self, centers: Indices) -> _Cells:
        count = len(centers)
        offsets: Any = SparseSums.empty(count, self.d) if self.is_sparse else GroupSums(count, self.d, self.digits)
        sums, nearest = (
            (GroupSums(count, 1), GroupSums(count, 1), offsets),
            (np.full(count, np.inf), np.zeros(count, np.uint64)),
        )
        return _Cells(centers, np.zeros(count, np.int64), np.zeros(count), *sums, *nearest)


@dataclass
class _Cells:
    """The sums of some centers."""

    centers: Indices
    sizes: Indices
    radii: Floats
    weights: GroupSums
    costs: GroupSums
    offsets: GroupSums
    least_distances: Floats
    nearest_rows: Hashes

    def __getitem__(self, places: Indices) -> _Cells:
        return _Cells(*(each[places] for each in vars(self).values()))

    def add(self, places: Indices, block: Block, centers: CenterIndex, label: Indices, distance: Floats) -> None:
        self.sizes += np.bincount(places, minlength=len(self.sizes))
        self.radii = np.maximum(self.radii, largest_of_each(places, distance, len(self.radii)))
        weights = np.ones(len(block)) if block.weights is None else block.weights
        if self.offsets.width:
            chord = np.sqrt(2 * distance) if is_spherical(block.metric) else distance
            self.offsets.add(places, block.points, centers.points, label, weights, weights * chord)
        self.costs.add_numbers(places, weights * loss(block.metric, distance))
        if block.weights is not None:
            self.weights.add_numbers(places, weights)

    def offer(self, places: Indices, distances: Floats, hashes: Hashes) -> None:
        """Rows that may be their cells' nearest."""
        _keep_least(places, distances, hashes, self.least_distances, self.nearest_rows)

    def merge(self, other: _Cells, places: Indices) -> None:
        self.sizes[places] += other.sizes
        self.radii[places] = np.maximum(self.radii[places], other.radii)
        self.weights.merge(other.weights, places)
        self.costs.merge(other.costs, places)
        self.offsets.merge(other.offsets, places)
        self.offer(places, other.least_distances, other.nearest_rows)

    def totals(self) -> _Range:
        table = np.column_stack([self.sizes, self.radii, self.weights.totals(), self.costs.totals()])
        return int(self.centers[0]), table, self.offsets.totals(), self.nearest_rows

    def by_range(self, step: int) -> Iterator[_Cells]:
        used = np.flatnonzero(self.sizes)
        return (self[used[own]] for own in split_by(self.centers[used] // step))


def _of_task(
    centers: CenterIndex,
    search: Callable[[Block], tuple[Indices, Floats]],
    finds_rows: bool,
    form: _Form,
    step: int,
    most: int,
    blocks: Iterable[Block],
) -> Iterator[_Cells]:
    """A center gets a place when its first row comes. Once `most` places are taken, their sums are sent on."""
    k = len(centers)
    cells, place_of, taken = form.empty(np.empty(0, np.int64)), np.full(k, -1), 0
    for block in blocks:
        label, distance = search(block)
        is_met = np.bincount(label, minlength=k) > 0
        if taken + np.count_nonzero(is_met & (place_of < 0)) > len(cells.centers):
            yield from cells.by_range(step)
            cells = form.empty(np.zeros(min(k, max(most, int(is_met.sum()))), np.int64))
            place_of, taken = np.full(k, -1), 0
        new = np.flatnonzero(is_met & (place_of < 0))
        place_of[new], cells.centers[taken : taken + len(new)] = taken + np.arange(len(new)), new
        taken += len(new)
        cells.add(place_of[label], block, centers, label, distance)
        if finds_rows:
            cells.offer(place_of[label], np.where(block.with_weight(distance >= 0), distance, np.inf), block.hashes)
    yield from cells.by_range(step)


def _finished(k: int, form: _Form, step: int, parts: Iterable[_Cells]) -> Iterator[_Range]:
    ranges: dict[int, _Cells] = {}
    for part in parts:
        first = int(part.centers[0]) // step * step
        centers = np.arange(first, min(first + step, k))
        if first not in ranges and np.array_equal(part.centers, centers):
            ranges[first] = part[centers - first]  # A copy, as what a task receives may be read-only.
        else:
            if first not in ranges:
                ranges[first] = form.empty(centers)
            ranges[first].merge(part, part.centers - first)
    while ranges:
        yield ranges.popitem()[1].totals()


def _wave(step: int, wave: int, waves: int, parts: Iterable[_Range]) -> Iterator[_Range]:
    return (part for part in parts if part[0] // step % waves == wave)


@compiled
def _keep_least(places: Indices, distances: Floats, hashes: Hashes, least: Floats, least_hashes: Hashes) -> None:
    for row in range(len(places)):
        if (distances[row], hashes[row]) < (least[places[row]], least_hashes[places[row]]):
            least[places[row]], least_hashes[places[row]] = distances[row], hashes[row]
