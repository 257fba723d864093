"""The input as cached blocks, and the shape of a pass: share, map, merge, release."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from kcenter_spark.arrays import Features, Points, Rows, driver_threads, threads_allowed
from kcenter_spark.errors import InputError
from kcenter_spark.io.cells import MAX_DIMENSIONS
from kcenter_spark.io.nested import top_columns, with_fields
from kcenter_spark.io.table import Table
from kcenter_spark.options import InputOptions, RunOptions
from kcenter_spark.passes.blocks import Block
from kcenter_spark.passes.budget import Budget
from kcenter_spark.passes.engine import FAN_IN, Engine, Parts, RowSink, Shared, Value
from kcenter_spark.passes.in_process import InProcessEngine, InProcessParts
from kcenter_spark.passes.input_stats import InputStats
from kcenter_spark.passes.notes import Receipt
from kcenter_spark.passes.reader import BlockReader
from kcenter_spark.passes.rounds import Rounds, Unrecorded

LEAST_ALLOWANCE = 1 << 20  # Spark's own messages for a stage are about this large.
SPARSE_VALUES = 1.5  # For each non-zero, with its column.
UNEVEN_WAVES = 1.25  # Shares that are chosen by content are not quite equal.
CHANGED = (
    "The input changed while the job ran: a second read of it gave other rows. "
    "Run the job on a copy that stays as it is. Save a DataFrame that is random or live to Parquet first."
)


@contextmanager
def open_dataset(
    engine: Engine, options: InputOptions, run: RunOptions, on_round: Callable[[str], None] | None = None
) -> Iterator[Dataset]:
    """Read and check every row. Whatever is cached or shared is released on leaving."""
    with ExitStack() as releases, threads_allowed(driver_threads()):
        yield Dataset(engine, options, run, Rounds(engine, on_round), releases)


class Dataset:
    def __init__(self, engine: Engine, options: InputOptions, run: RunOptions, rounds: Rounds, releases: ExitStack):
        self.engine, self.table, self.run, self.round, self._releases = engine, engine.table, run, rounds, releases
        self._reader = BlockReader.of(self.table, options, run.seed)
        self.columns, self.metric = self._reader.columns, self._reader.metric
        with self.round("read"):
            self.memory = releases.enter_context(engine.opened(self.metric))
            self._reader.settle_bit_form(engine, options)
            self._items = engine.cache(top_columns(self.table.schema, self.columns.read), self._reader)
            self.round.current.passes += 1
            own = self._items.map(lambda items: (item for item in items if isinstance(item, InputStats)))
            self._stats = stats = reduce(InputStats.merge, self.collect(own.merged(InputStats.merge)), InputStats())
        self.d = options.saved.d if options.saved else stats.commonest_length
        self._stored_d, self._views = self.d, tuple[Callable[[Block], Block], ...]()
        self._count(stats.usable[self.d], stats)
        self.skipped_rows = stats.seen.total() - self.n
        self.allowance = min(max(run.max_collect, LEAST_ALLOWANCE), engine.result_bytes)
        """The bytes that one stage may return."""
        stats.refuse_unusable(self.d, self.table, self.columns, self.metric, options)

    def _count(self, n: int, stats: InputStats) -> None:
        self.n, self.skipped_rows, self.distinct_rows = n, 0, min(n, stats.distinct_rows)
        row_values = -(-self.d // 64) if self.metric.reads_bits else self.d
        if self.is_sparse:
            row_values = 1 + math.ceil(SPARSE_VALUES * stats.non_zeros / max(1, n))
        self.budget = Budget(self.run.max_collect, self.d, row_values, self.distinct_rows)

    def field(self, name: str) -> pa.Field:
        return with_fields(self.table.schema).field(name)

    @property
    def is_sparse(self) -> bool:
        return self.d > MAX_DIMENSIONS and not self.metric.reads_bits

    def seen_through(self, dense: Callable[[Features], Features], d: int) -> Dataset:
        """The same rows, with other features, which are made anew in each pass."""
        own = self._viewed(lambda block: replace(block, d=d, features=dense(block.features)))
        own.d, own.budget = d, replace(self.budget, d=d, row_values=d)
        return own

    def sampled(self, share: float) -> Dataset:
        """About this share of the distinct rows, with their copies. Its counts stay those of all rows."""
        below = np.uint64(share * 2**64)
        return self._viewed(
            lambda block: replace(block[np.flatnonzero(block.hashes < below)], key=f"{block.key}-{below}")
        )

    @contextmanager
    def where(self, some_of: Callable[[Block], Block]) -> Iterator[Dataset]:
        """Some of the rows, as if they were the whole input. They stay where they are."""
        own = self._viewed(some_of)
        with ExitStack() as own._releases:
            stats = own.fold(InputStats.of_block, InputStats.merge)
            own._count(stats.usable[own.d], stats)
            yield own

    def _viewed(self, view: Callable[[Block], Block]) -> Dataset:
        own = copy.copy(self)
        own._views = (*self._views, view)
        return own

    def without_rows(self) -> Dataset:
        """What a task needs for `holding`."""
        own, table = copy.copy(self), Table()
        table.schema, table.default_id = self.table.schema, self.table.default_id
        own.engine, own.table, own._stats, own._releases = InProcessEngine(table), table, InputStats(), ExitStack()
        own.round, own._items = Unrecorded(own.engine), InProcessParts([])
        own._views, own._stored_d = (), self.d
        del own.memory
        return own

    def holding(self, blocks: list[Block]) -> Dataset:
        """These rows, as if they were the whole input."""
        own, stats = copy.copy(self), reduce(InputStats.merge, map(InputStats.of_block, blocks))
        own._items, own._releases = InProcessParts([blocks.copy]), ExitStack()
        own.memory = own._releases.enter_context(own.engine.opened(own.metric))
        own._count(stats.usable[own.d], stats)
        return own

    def points(self, rows: Rows) -> Points:
        return self.metric.embed(rows.features)

    def share(self, value: Value) -> Shared[Value]:
        """Until the dataset closes."""
        return self._releases.enter_context(self.shared(value))

    def blocks(self) -> Parts[Block]:
        """One pass. A partition that had to be read again must hold the rows that it held at first."""
        d, views, metric, expected = self._stored_d, self._views, self.metric, dict(self._stats.fingerprints)
        is_fixed = self.engine.has_fixed_partitions
        self.round.current.passes += 1

        def checked(items: Iterable[Block | InputStats]) -> Iterator[Any]:
            for item in items:
                if isinstance(item, Block):
                    if item.d == d and len(block := reduce(lambda block, view: view(block), views, item)):
                        yield replace(block, metric=metric)
                elif not is_fixed:
                    yield Receipt(item.fingerprints.total())
                elif any((own - expected[partition]) % 2**64 for partition, own in item.fingerprints.items()):
                    raise InputError(CHANGED)

        return self._items.map(checked)

    @property
    def tasks(self) -> int:
        return self._items.count

    def map(self, task: Shared[Callable[[Block], Value]]) -> Parts[Value]:
        return self.blocks().map(lambda blocks: map(task.value, blocks))

    def fold(self, task: Callable[[Block], Value], merge: Callable[[Value, Value], Value], size: int = 1) -> Value:
        """One pass. `merge` must give the same value in any order, of at most about `size` bytes."""
        with self.shared(task) as shared:
            return self.reduce(self.map(shared), merge, size)

    def reduce(self, values: Parts[Value], merge: Callable[[Value, Value], Value], size: int) -> Value:
        return reduce(merge, self.collect(values.merged(merge, max(1, min(FAN_IN, self.allowance // max(1, size))))))

    def collect(self, values: Parts[Value]) -> list[Value]:
        arrived = values.collect()
        receipts = [each.fingerprint for each in arrived if isinstance(each, Receipt)]
        if receipts and (sum(receipts) - self._stats.fingerprints.total()) % 2**64:
            raise InputError(CHANGED)
        return self.round.counted([each for each in arrived if not isinstance(each, Receipt)])

    def collect_in_waves(
        self, kept: Parts[Value], size: int, share: Callable[[int, int, Iterator[Value]], Iterable[Value]]
    ) -> list[Value]:
        """`size` bytes, within the allowance at a time. `share(wave, waves, values)` must choose by content."""
        if size <= self.allowance:
            return self.collect(kept)
        waves = math.ceil(UNEVEN_WAVES * size / self.allowance)
        return [value for wave in range(waves) for value in self.collect(kept.map(partial(share, wave, waves)))]

    def write(
        self, sink: RowSink, batches: Parts[pa.RecordBatch], added: Sequence[pa.Field], in_one_file: bool = False
    ) -> None:
        """Store the rows of another read of the table, which must be those of the first."""
        self.round.current.passes += 1
        rows = self._stats.seen.total() if in_one_file else None
        if (sink.write(batches, added, rows, self._reader.fingerprint) - self._stats.fingerprints.total()) % 2**64:
            raise InputError(CHANGED)

    @contextmanager
    def shared(self, value: Value) -> Iterator[Shared[Value]]:
        shared = self.engine.share(value)
        self.round.current.bytes_broadcast += shared.size
        try:
            yield shared
        finally:
            shared.destroy()
