"""The rows, rewritten so that close ones share a partition: the LSH partitioning of Bhaskara and
Wijewardena (ICML 2018), at one scale.

Guarantee: every row and column is kept, and no partition holds much over 1.5 times its share.
Rounds: pre-sample; count the bins; pack them into partitions; shuffle and write.
Memory: 64 pre-sample rows for each partition.
Departure: rows near the pre-sample, which the paper leaves unhashed, go with their nearest row of it.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from kcenter_spark.drivers.answer import summarise
from kcenter_spark.geometry.rows import take
from kcenter_spark.options import MAX_PARTITIONS, PartitionOptions
from kcenter_spark.results.result import Result
from kcenter_spark.spark.dataset import Dataset
from kcenter_spark.spark.partitioner import LshPartitioner
from kcenter_spark.tables import arrow
from kcenter_spark.tables.decode import usable
from kcenter_spark.tables.output import RowOutput

FIELDS = (pa.field("partition", pa.int32()), pa.field("bucket", pa.int64()))
PARTITION_VALUES = 1 << 24
SHUFFLE_BATCH_BYTES = 16 << 20


def partition(data: Dataset, output: RowOutput, options: PartitionOptions) -> Result:
    count = options.partitions or min(MAX_PARTITIONS, -(-data.n * data.d // PARTITION_VALUES))
    partitioner = LshPartitioner.balanced(data, count, options.lsh, data.broadcast)
    with data.round("shuffle and write"):
        data.round.current.passes += 1
        keyed = data.table.map_batches(
            data.table.schema.names, partial(_keyed, partitioner, data.columns.features, data.d)
        )
        output.write_batches(data.table, keyed.partitionBy(count, partitioner).values(), FIELDS)
    return Result(summarise(data, job="partition", k=count))


def _keyed(
    partitioner: LshPartitioner, columns: tuple[str, ...], d: int, _: int, batches: Iterator[pa.RecordBatch]
) -> Iterator[tuple[int, pa.RecordBatch]]:
    metric = partitioner.layout.value.binning.pre_sample.metric
    for batch in _enlarged(batches):
        # An unusable row stays, with no bucket.
        buckets, keys = np.full(batch.num_rows, -1), np.zeros(batch.num_rows, np.int64)
        for rows, features in usable(batch, columns, metric, d):
            buckets[rows], keys[rows] = partitioner.locate(features)
        added = [
            arrow.from_numpy(partitioner.partitions(keys).astype(np.int32)),
            arrow.from_numpy(buckets, buckets >= 0),
        ]
        batch = pa.RecordBatch.from_arrays([*batch.columns, *added], schema=pa.schema([*batch.schema, *FIELDS]))
        yield from ((key, take(batch, rows)) for key, rows in partitioner.groups(keys))


def _enlarged(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for held in arrow.in_heaps(batches, SHUFFLE_BATCH_BYTES):
        yield from pa.Table.from_batches(held).combine_chunks().to_batches()
