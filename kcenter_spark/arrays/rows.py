"""Candidate rows on their way to the driver: equal rows merged, ties in a fixed order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kcenter_spark.arrays.arrow import sortable, to_numpy
from kcenter_spark.arrays.hashing import first_equal, row_hashes
from kcenter_spark.arrays.sparse_rows import SparseRows
from kcenter_spark.arrays.types import Features, Floats, Hashes, Indices, Mask


@dataclass(frozen=True)
class Rows:
    features: Features
    hashes: Hashes
    counts: Indices
    """How many equal input rows each one stands for."""
    scores: Floats
    """A number that a pass attaches to each row, such as a distance. Equal rows share it."""
    ids: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.hashes)

    def __getitem__(self, which: Indices | Mask | slice) -> Rows:
        if isinstance(which, slice):
            which = np.arange(*which.indices(len(self)))
        index = as_index(which)
        features = self.features.take(index, axis=0)
        return Rows(features, self.hashes[index], self.counts[index], self.scores[index], take(self.ids, index))

    @staticmethod
    def concat(parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        return Rows(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.hashes for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.scores for part in parts]),
            None if any(part.ids is None for part in parts) else pa.concat_arrays([part.ids for part in parts]),
        )

    @staticmethod
    def best_of(count: int, *parts: Rows) -> Rows:
        """The first `count` distinct rows by (-score, id, features), in that order."""
        rows = Rows.concat(parts).merged()
        if len(rows) > count:
            rows = rows[rows.scores >= np.partition(rows.scores, -count)[-count]]
        order = rows.tie_order()
        return rows[order[np.argsort(-rows.scores[order], kind="stable")[:count]]]

    def scored(self, scores: Floats) -> Rows:
        return replace(self, scores=scores)

    def without_repeats(self) -> Rows:
        """The first of each set of equal rows, for when they are the same input rows seen again."""
        return self[first_equal(self.features, self.hashes) == np.arange(len(self))]

    def merged(self) -> Rows:
        """Of each set of equal rows, the one with the smallest id, with the set's total count."""
        first = first_equal(self.features, self.hashes)
        leaders = np.flatnonzero(first == np.arange(len(self)))
        if len(leaders) == len(self):
            return self
        totals = np.bincount(first, self.counts)[leaders].astype(np.int64)
        if self.ids is not None:
            by_id = np.argsort(ranks(self.ids))
            leaders = by_id[np.unique(first[by_id], return_index=True)[1]]
        return replace(self[leaders], counts=totals)

    def tie_order(self) -> Indices:
        """Smallest id first, then smallest features."""
        lead = in_order(self.features)[:, 0] if self.ids is None else _comparable(self.ids)
        order = np.argsort(lead, kind="stable")
        repeats = lead[order[1:]] == lead[order[:-1]]
        if repeats.any():
            tied = np.flatnonzero(np.r_[repeats, False] | np.r_[False, repeats])
            # Ranks, since a float would take two long ids for one.
            groups = np.r_[0, np.cumsum(~repeats)][tied]
            rows = order[tied]
            order[tied] = rows[
                np.argsort(_sort_keys(np.column_stack([groups, in_order(self.features[rows])])), kind="stable")
            ]
        return order

    def by_hashes(self, hashes: Hashes) -> Rows:
        """For each hash, the row that has it: the first in tie order, should two collide."""
        order = self.tie_order()
        order = order[np.argsort(self.hashes[order], kind="stable")]
        return self[order[self.hashes[order].searchsorted(hashes)]]

    def in_tie_order(self) -> Rows:
        """Once sorted so, the first of several equally good rows is the one that wins the tie."""
        order = self.tie_order()
        return self if (order[1:] > order[:-1]).all() else self[order]


def as_index(which: Indices | Mask) -> Indices:
    return np.flatnonzero(which) if which.dtype == bool else which.astype(np.int64, copy=False)


def take(values: pa.Array | pa.Table | None, index: Indices) -> pa.Array | pa.Table | None:
    """Arrow's `take`. Wrapping the index by hand avoids `pa.array`, which imports pandas."""
    if values is None:
        return None
    index = np.ascontiguousarray(index, np.int64)
    return values.take(pa.Array.from_buffers(pa.int64(), len(index), [None, pa.py_buffer(index)]))


def ranks(ids: pa.Array) -> Indices:
    return np.from_dlpack(pc.rank(sortable(ids), tiebreaker="dense")).astype(np.int64)


def in_order(features: Features) -> Features:
    """Values that sort as rows do in a tie. Sparse rows go by a hash, which no seed changes."""
    if isinstance(features, SparseRows):
        return row_hashes(features, 0).view(np.uint32).reshape(-1, 2).astype(np.float64)
    return features


def _comparable(ids: pa.Array) -> Indices:
    return to_numpy(ids) if pa.types.is_integer(ids.type) and not ids.null_count else ranks(ids)


def _sort_keys(values: Features) -> Features:
    """One byte string a row, which sorts as the row's values do."""
    bits = (values.astype(np.float64) + 0.0).view(np.int64)
    keys = (bits ^ ((bits >> 63) | np.int64(-(2**63)))).astype(">u8", order="C")
    return keys.view(f"V{8 * values.shape[1]}").ravel()


def for_kernels(features: Any) -> Any:
    """Arrays that are read-only, or in another order, would need kernels of their own."""
    return features if isinstance(features, SparseRows) else np.require(features, requirements=["C", "W"])
