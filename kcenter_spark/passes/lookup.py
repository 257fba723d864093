"""The pass that finds given rows in the input: how often each occurs, its id and its kept columns."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kcenter_spark.arrays import Features, Hashes, Indices, Rows, arrow, first_equal, row_hashes, take, with_cells
from kcenter_spark.passes.blocks import Block
from kcenter_spark.passes.dataset import Dataset

CELL_BYTES = 32  # About an id, or a kept value.


@dataclass(frozen=True)
class Found:
    counts: Indices
    ids: pa.Array | None
    """The smallest id among the equal rows, or null where there is no such row."""
    kept: dict[str, pa.ChunkedArray]


def look_up(data: Dataset, features: Features) -> Found:
    hashes = row_hashes(features, data.run.seed)
    counts, details = data.fold(partial(_matches, features, hashes), _merged, len(features) * _row_bytes(data))
    return _found(data, counts, details, first_equal(features, hashes))


def fetch(data: Dataset, hashes: Hashes, known: int = 0) -> tuple[Features, Found]:
    """The same by distinct hashes. Past the first `known`, they are those of input rows, whose features it returns."""
    order, size = np.argsort(hashes), _row_bytes(data) + data.budget.row_bytes
    ascending = hashes[order]

    def matches(block: Block) -> tuple[Indices, pa.Table, Rows]:
        rows = block.may_equal(hashes)
        sought = order[ascending.searchsorted(block.hashes[rows]).clip(max=len(hashes) - 1)]
        is_found = hashes[sought] == block.hashes[rows]
        return *_details(block, rows[is_found], sought[is_found], len(hashes)), block.rows(rows[is_found]).merged()

    def merged(a: Any, b: Any) -> tuple[Indices, pa.Table, Rows]:
        return *_merged(a, b), Rows.concat([a[2], b[2]]).merged()

    # Each row is in few tasks, so the values of all of them are together about as large as one.
    counts, details, rows = data.fold(matches, merged, len(hashes) * size // data.tasks)
    return rows.by_hashes(hashes[known:]).features, _found(data, counts, details, np.arange(len(hashes)))


def _row_bytes(data: Dataset) -> int:
    return CELL_BYTES * (2 + len(data.columns.kept))


def _merged(a: tuple[Indices, pa.Table], b: tuple[Indices, pa.Table]) -> tuple[Indices, pa.Table]:
    return a[0] + b[0], _firsts(pa.concat_tables([a[1], b[1]]))


def _found(data: Dataset, counts: Indices, details: pa.Table, leader: Indices) -> Found:
    place = np.cumsum(counts > 0) - 1
    details = details.take(arrow.from_numpy(place[leader], present=counts[leader] > 0))
    ids = details.column("id").combine_chunks() if data.columns.id is not None else None
    kept = {name: details.column(f"kept {name}") for name in data.columns.kept}
    return Found(counts[leader], ids, kept)


def _matches(features: Features, hashes: Hashes, block: Block) -> tuple[Indices, pa.Table]:
    rows = block.may_equal(hashes)
    first = first_equal(np.concatenate([features, block.features[rows]]), np.concatenate([hashes, block.hashes[rows]]))
    sought = first[len(features) :]
    return _details(block, rows[sought < len(features)], sought[sought < len(features)], len(features))


def _details(block: Block, rows: Indices, sought: Indices, count: int) -> tuple[Indices, pa.Table]:
    details = {"sought": arrow.from_numpy(sought)}
    if block.ids is not None:
        details["id"] = take(block.ids, rows)
    if block.kept is not None:
        details |= {f"kept {name}": take(block.kept.column(name), rows) for name in block.kept.column_names}
    return np.bincount(sought, minlength=count), _firsts(pa.table(details))


def _firsts(details: pa.Table) -> pa.Table:
    """One row for each one sought. Among equal ids the kept values decide, so that order cannot."""
    keys = {
        name: arrow.sortable(cells.combine_chunks())
        for name, cells in zip(details.schema.names, details.columns, strict=True)
        if _is_sortable(arrow.storage_type(cells.type))
    }
    others = (details[name] for name in details.schema.names if name not in keys)
    keys["others"] = arrow.from_numpy(with_cells(np.zeros(len(details), np.uint64), others))
    order = arrow.to_numpy(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]))
    sought = arrow.to_numpy(pa.concat_arrays(details.column("sought").chunks or [pa.nulls(0, pa.int64())]))
    return take(details, order[np.unique(sought[order], return_index=True)[1]])


def _is_sortable(kind: pa.DataType) -> bool:
    return (
        arrow.is_number(kind)
        or arrow.is_text(kind)
        or arrow.is_binary(kind)
        or pa.types.is_timestamp(kind)
        or pa.types.is_date(kind)
    )
