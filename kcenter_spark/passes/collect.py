"""Bounded collects: rows are counted where they lie before any is sent."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from kcenter_spark.arrays import Hashes, Mask, Rows, remix, split_by, with_cells
from kcenter_spark.errors import InputError
from kcenter_spark.io.nested import with_fields
from kcenter_spark.metrics import Euclidean
from kcenter_spark.passes.blocks import Block
from kcenter_spark.passes.budget import ROW_OVERHEAD_BYTES
from kcenter_spark.passes.dataset import Dataset
from kcenter_spark.passes.engine import Shared
from kcenter_spark.passes.input_stats import SKETCH_SIZE

LARGEST_HASH = 2**64 - 1
CHUNK_BYTES = 16 << 20  # Spark's JVM holds each value whole, several times over.
UNCOUNTED_BYTES = 128 << 20  # If no more than this can come, counting it first is not worth a stage.
SPARE_FOR_COLLISIONS = 16  # Rows that differ and share all 64 bits of a wanted hash.
SPARE_DEVIATIONS = 3  # A sample that comes out short takes another pass.


@contextmanager
def selected(data: Dataset, wanted: Shared[Callable[[Block], Rows]], limit: int) -> Iterator[Callable[[], Rows] | None]:
    """A function that brings the wanted rows to the driver, or None if more than `limit` of them differ."""
    merged = partial(_merged, limit, max(1, CHUNK_BYTES // data.budget.row_bytes))
    with ExitStack() as held:
        parts = held.enter_context(data.map(wanted).map(merged).keep())
        # Where nothing is kept, a task whose rows are few sends them with their count, and so spares a read.
        few = 0 if data.engine.can_keep else data.allowance // (data.tasks * data.budget.row_bytes)
        sizes, early = zip(*data.collect(parts.map(partial(_counted, few))), strict=True)
        if few and max(sizes) <= few:
            rows = Rows.concat([each for own in early for each in own]).merged()
            yield (lambda: rows) if len(rows) <= limit else None
            return
        if max(sizes) <= limit < sum(sizes):
            # Equal rows in different partitions count once, or the layout would decide what fits.
            by_hash = parts.map(partial(_by_hash, parts.count)).shuffle(parts.count)
            parts = held.enter_context(by_hash.map(merged).keep())
            sizes, _ = zip(*data.collect(parts.map(partial(_counted, 0))), strict=True)

        def fetch() -> Rows:
            data.budget.require_memory_for(count := int(sum(sizes)))
            return Rows.concat(data.collect_in_waves(parts, count * data.budget.row_bytes, _wave)).merged()

        yield fetch if sum(sizes) <= limit else None


def gather(data: Dataset, wanted: Callable[[Block], Rows], limit: int) -> Rows | None:
    with data.shared(wanted) as shared:
        if limit * data.budget.row_bytes * data.tasks > min(data.allowance, UNCOUNTED_BYTES):
            with selected(data, shared, limit) as fetch:
                return fetch() if fetch else None
        parts = data.collect(data.map(shared).map(partial(_merged, limit, limit + 1)))
    return rows if None not in parts and len(rows := Rows.concat(parts).merged()) <= limit else None


def rows_with_hashes(data: Dataset, hashes: Hashes) -> Rows:
    """For each hash, its row, with the count and the least id of all its copies."""
    wanted = np.unique(hashes)

    def matches(block: Block) -> Rows:
        rows = block.may_equal(wanted)
        return block.rows(rows[np.isin(block.hashes[rows], wanted)]).merged()

    found = gather(data, matches, len(wanted) + SPARE_FOR_COLLISIONS)
    assert found is not None
    return found.by_hashes(hashes)


def rows_where(condition: Callable[[Block], Mask]) -> Callable[[Block], Rows]:
    return lambda block: block.rows(condition(block)).merged()


def distinct_rows(data: Dataset) -> Rows | None:
    """All of them, or None if they do not fit."""
    if data.engine.holds_rows and data.n <= min(data.budget.collect_limit, 2 * data.distinct_rows):
        data.budget.require_memory_for(data.n)
        return Rows.concat([*data.collect(data.blocks().map(partial(map, Block.all_rows)))]).merged()
    return gather(data, Block.all_rows, min(data.n, data.budget.collect_limit))


def sample(data: Dataset, size: int) -> Rows | None:
    """The `size` distinct rows of smallest hash, or all if there are fewer. None if they do not fit."""
    if min(size, data.distinct_rows) > data.budget.collect_limit:
        return None
    share = size * (1 + SPARE_DEVIATIONS / math.sqrt(min(size, SKETCH_SIZE))) / data.distinct_rows
    while True:
        wanted = rows_where(partial(_hash_within, np.uint64(min(LARGEST_HASH, int(share * 2**64)))))
        if (rows := gather(data, wanted, min(data.budget.collect_limit, 4 * size + SKETCH_SIZE))) is None:
            return None
        if len(rows) >= size or share >= 1:
            rows = rows.in_tie_order()
            return rows[np.sort(np.argsort(rows.hashes, kind="stable")[:size])]
        share *= 2


def all_rows(data: Dataset, what: str, with_details: bool = True) -> Block:
    """In no fixed order, and with equal rows apart. The details are the features and the kept columns."""
    row_bytes, schema, columns = (
        data.budget.row_bytes if with_details else ROW_OVERHEAD_BYTES,
        with_fields(data.table.schema),
        data.columns,
    )
    if (size := data.n * row_bytes) > data.run.max_collect:
        raise InputError(f"{what} must fit in --max-collect, and {data.n:,} do not. Raise it to {(size >> 20) + 1}MB.")

    def wave(number: int, waves: int, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            lots = with_cells(block.hashes, [] if block.ids is None else [block.ids])
            yield block[np.flatnonzero(lots % np.uint64(waves) == number)]

    def bare(blocks: Iterable[Block]) -> Iterator[Block]:
        for block in (replace(each, metric=Euclidean()) for each in blocks):
            yield block if with_details else replace(block, features=np.empty((len(block), 0)), kept=None)

    blocks = data.collect_in_waves(data.blocks().map(bare), size, wave)
    if blocks:
        return Block.concat(blocks)
    ids, groups = (name and pa.nulls(0, schema.field(name).type) for name in (columns.id, columns.group))
    kept = pa.schema([schema.field(name) for name in columns.kept]).empty_table() if columns.kept else None
    return Block("", data.d, np.empty((0, data.d)), np.empty(0, np.uint64), ids, kept, np.empty(0), groups)


def _hash_within(ceiling: np.uint64, block: Block) -> Mask:
    return block.with_weight(block.hashes <= ceiling)


def _merged(limit: int, step: int, parts: Iterable[Rows]) -> list[Any]:
    """A task's distinct rows, `step` at a time, or None as soon as they are more than `limit`."""
    held, added = [], 0
    for rows in parts:
        held.append(rows)
        if (added := added + len(rows)) > limit:
            held, added = [Rows.concat(held).merged()], 0
            if len(held[0]) > limit:
                return [None]
    if not held:
        return []
    if len(rows := Rows.concat(held).merged()) > limit:
        return [None]
    return [rows] if len(rows) <= step else [rows[start : start + step] for start in range(0, len(rows), step)]


def _counted(few: int, parts: Iterable[Rows | None]) -> list[tuple[float, list[Any]]]:
    size, held = 0.0, []
    for rows in parts:
        size += math.inf if rows is None else len(rows)
        held += [rows] if few and size <= few else []
    return [(size, held)]


def _wave(wave: int, waves: int, parts: Iterable[Rows]) -> Iterator[Rows]:
    return (rows[remix(rows.hashes, 9) % np.uint64(waves) == wave] for rows in parts)


def _by_hash(count: int, parts: Iterable[Rows]) -> Iterator[tuple[int, Rows]]:
    for rows in parts:
        target = (rows.hashes >> np.uint64(24)) % np.uint64(count)
        yield from ((int(target[group[0]]), rows[group]) for group in split_by(target))
