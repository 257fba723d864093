"""The element of every RDD here: thousands of points in one array."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from kcenter_spark.geometry.arrays import Features, Floats, Hashes, Indices, Mask, Points
from kcenter_spark.geometry.hashing import row_hashes
from kcenter_spark.geometry.metric import Metric
from kcenter_spark.geometry.rows import Rows, as_index, take
from kcenter_spark.tables.columns import Columns
from kcenter_spark.tables.decode import Decoded, Unusable, decode, decode_weighted

BLOCK_BYTES = 32 << 20
BLOCK_ROWS = 1 << 18
SKETCH_SIZE = 2048


@dataclass
class Block:
    name: str
    d: int
    features: Features
    hashes: Hashes
    ids: pa.Array | None
    kept: pa.Table | None
    weights: Floats | None
    metric: Metric = field(init=False)
    """Set by each pass, so that a user's function is not stored with the data."""

    def __len__(self) -> int:
        return len(self.hashes)

    @cached_property
    def points(self) -> Points:
        return self.metric.embed(self.features)

    def with_weight(self, rows: Mask) -> Mask:
        """Those of the rows that may become centers."""
        return rows if self.weights is None else rows & (self.weights > 0)

    def may_equal(self, hashes: Hashes) -> Indices:
        """The rows with these hashes, and a few others."""
        mask = np.uint64((1 << min(24, (64 * len(hashes)).bit_length())) - 1)
        possible = np.zeros(int(mask) + 1, bool)
        possible[(hashes & mask).view(np.int64)] = True
        return np.flatnonzero(possible[(self.hashes & mask).view(np.int64)])

    def rows(self, which: Indices | Mask) -> Rows:
        index = as_index(which)
        counts, scores = np.ones(len(index), np.int64), np.zeros(len(index))
        return Rows(self.features.take(index, axis=0), self.hashes[index], counts, scores, take(self.ids, index))

    def best(self, count: int, scores: Floats, among: Indices) -> Rows:
        """As `Rows.best_of`, but copying only the rows that might make it."""
        tried = count
        while True:
            ahead = (
                among if tried >= len(among) else among[scores[among] >= np.partition(scores[among], -tried)[-tried]]
            )
            best = Rows.best_of(count, self.rows(ahead).scored(scores[ahead]))
            if len(best) == count or len(ahead) == len(among):
                return best
            tried = 4 * len(ahead)  # Some of them were copies.


@dataclass(frozen=True, order=True)
class Example:
    """One row to name in a message."""

    partition: int
    position: int
    id: str | None
    column: str = ""
    reason: str = ""


@dataclass
class Census:
    """What reading found out about one partition, or about several."""

    seen: Counter[int] = field(default_factory=Counter)
    """Rows read, by partition."""
    usable: Counter[int] = field(default_factory=Counter)
    """Usable rows, by their length."""
    first_of_length: dict[int, Example] = field(default_factory=dict)
    flaw: Example | None = None
    fatal: Example | None = None
    magnitude: float = 0.0
    smallest_hashes: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))

    def merge(self, other: "Census") -> "Census":
        self.seen.update(other.seen)
        self.usable.update(other.usable)
        for d, example in other.first_of_length.items():
            self.first_of_length[d] = min(example, self.first_of_length.get(d, example))
        self.flaw = min(filter(None, (self.flaw, other.flaw)), default=None)
        self.fatal = min(filter(None, (self.fatal, other.fatal)), default=None)
        self.magnitude = max(self.magnitude, other.magnitude)
        self.add_hashes(other.smallest_hashes)
        return self

    def add_hashes(self, hashes: Hashes) -> None:
        if len(self.smallest_hashes) == SKETCH_SIZE:
            hashes = hashes[hashes < self.smallest_hashes[-1]]
        joined = np.sort(np.concatenate([self.smallest_hashes, hashes]))
        self.smallest_hashes = joined[np.r_[True, joined[1:] != joined[:-1]][: len(joined)]][:SKETCH_SIZE]

    @property
    def distinct_rows(self) -> float:
        """Exact below the sketch's size, and otherwise within a few percent."""
        if len(self.smallest_hashes) < SKETCH_SIZE:
            return len(self.smallest_hashes)
        return (SKETCH_SIZE - 1) * 2.0**64 / float(self.smallest_hashes[-1])


@dataclass(frozen=True)
class BlockReader:
    columns: Columns
    metric: Metric
    seed: int

    def __call__(self, partition: int, batches: Iterator[pa.RecordBatch]) -> Iterator[Block | Census]:
        """Blocks, each of rows of one length, and then the partition's census."""
        census = Census()
        for number, parts in enumerate(self._blockfuls(partition, batches, census)):
            block = self._block(f"{partition}-{number}", parts)
            census.usable[block.d] += len(block)
            census.add_hashes(block.hashes)
            census.magnitude = max(census.magnitude, float(block.features.max()), -float(block.features.min()))
            yield block
        yield census

    def _blockfuls(
        self, partition: int, batches: Iterator[pa.RecordBatch], census: Census
    ) -> Iterator[list[tuple[Decoded, pa.RecordBatch]]]:
        waiting: dict[int, list[tuple[Decoded, pa.RecordBatch]]] = {}
        rows = size = 0
        carried = [name for name in self.columns.read if name == self.columns.id or name in self.columns.kept]
        for batch in batches:
            for part in self._decode(batch):
                if isinstance(part, Unusable):
                    flaw = self._example(partition, census, batch, part)
                    census.merge(Census(flaw=flaw, fatal=flaw if part.is_fatal else None))
                    continue
                if part.d not in census.first_of_length:
                    census.first_of_length[part.d] = self._example(partition, census, batch, part)
                others = batch.select(carried)
                is_whole = len(part.rows) == batch.num_rows or not carried
                waiting.setdefault(part.d, []).append((part, others if is_whole else take(others, part.rows)))
                rows, size = rows + len(part.rows), size + part.features.nbytes + others.nbytes
                if rows >= BLOCK_ROWS or size >= BLOCK_BYTES:
                    yield from waiting.values()
                    waiting, rows, size = {}, 0, 0
            census.seen[partition] += batch.num_rows
            if census.fatal:
                return
        yield from waiting.values()

    def _decode(self, batch: pa.RecordBatch) -> Iterator[Decoded | Unusable]:
        if self.columns.weight is None:
            return decode(batch, self.columns.features, self.metric)
        return decode_weighted(batch, self.columns.features, self.metric, self.columns.weight)

    def _example(self, partition: int, census: Census, batch: pa.RecordBatch, part: Decoded | Unusable) -> Example:
        row = int(part.rows[0])
        row_id = None if self.columns.id is None else repr(batch.column(self.columns.id)[row].as_py())
        fault = (part.column, part.reason) if isinstance(part, Unusable) else ()
        return Example(partition, census.seen[partition] + row, row_id, *fault)

    def _block(self, name: str, parts: Sequence[tuple[Decoded, pa.RecordBatch]]) -> Block:
        features = np.concatenate([part.features for part, _ in parts])
        ids = kept = None
        if self.columns.id is not None:
            ids = pa.concat_arrays([others.column(self.columns.id) for _, others in parts])
        if self.columns.kept:
            kept = pa.Table.from_batches([others.select(self.columns.kept) for _, others in parts]).combine_chunks()
        weights = [part.weights for part, _ in parts if part.weights is not None]
        hashes = row_hashes(features, self.seed)
        return Block(name, parts[0][0].d, features, hashes, ids, kept, np.concatenate(weights) if weights else None)
