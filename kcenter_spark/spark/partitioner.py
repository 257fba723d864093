"""Spark's side of LSH partitioning: a Partitioner that holds the broadcast pre-sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from pyspark import Broadcast
from pyspark.rdd import Partitioner

from kcenter_spark.errors import InputError
from kcenter_spark.geometry.arrays import Features, Indices
from kcenter_spark.geometry.binning import Binning
from kcenter_spark.geometry.groups import split_by
from kcenter_spark.geometry.hashing import first_equal, row_hashes
from kcenter_spark.geometry.rows import Rows
from kcenter_spark.options import InputOptions, LshOptions, PartitionOptions, check_has_means
from kcenter_spark.solvers.packing import Packing, pack
from kcenter_spark.spark import collect
from kcenter_spark.spark.blocks import Block
from kcenter_spark.spark.dataset import Dataset, open_dataset

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

ROWS_PER_PARTITION = 64
HELD_OUT = 500
NEAR_SHARE = 0.98


@dataclass(frozen=True)
class Layout:
    binning: Binning
    packing: Packing | None = None
    """Without one, keys are dealt out to the partitions in turn."""


class LshPartitioner(Partitioner):
    """Sends close rows to the same partition.

    >>> partitioner = LshPartitioner.fit(df, 32)
    >>> keyed = blocks.flatMap(lambda points: partitioner.split(points))
    >>> keyed.partitionBy(32, partitioner)
    """

    def __init__(self, numPartitions: int, layout: "Broadcast[Layout]") -> None:
        super().__init__(numPartitions, self._partition_of)
        self.layout = layout

    @classmethod
    def fit(
        cls,
        df: "DataFrame",
        numPartitions: int,
        featuresCol: str | None = None,
        featuresCols: list[str] | None = None,
        distanceMeasure: str | None = None,
        lsh: str = "",
        seed: int = 0,
    ) -> "LshPartitioner":
        """Draw the pre-sample, count the bins and pack them. Call `destroy` when done with it."""
        from kcenter_spark.tables.frame import FrameTable

        options = PartitionOptions(partitions=numPartitions, lsh=LshOptions.parse(lsh), seed=seed)
        columns = InputOptions(features=tuple(featuresCols or filter(None, [featuresCol])), metric=distanceMeasure)
        with open_dataset(FrameTable(df), columns, options) as data:
            return cls.balanced(data, numPartitions, options.lsh, data.context.broadcast)

    @classmethod
    def balanced(
        cls, data: Dataset, partitions: int, lsh: LshOptions, broadcast: Callable[[Layout], "Broadcast[Layout]"]
    ) -> "LshPartitioner":
        size = (lsh.L or ROWS_PER_PARTITION) * partitions
        _, binning = pre_sample(data, size, size, lsh, NEAR_SHARE)
        count = len(binning.pre_sample) + binning.bins

        def census(block: Block) -> tuple[Indices, Indices]:
            buckets, nearest = binning.buckets(block.points)
            homes = np.full(count, len(binning.pre_sample) - 1)
            np.minimum.at(homes, buckets, nearest)
            return np.bincount(buckets, minlength=count), homes

        with data.round("count bins"):
            sizes, homes = data.fold(census, lambda a, b: (a[0] + b[0], np.minimum(a[1], b[1])))
        with data.round("pack bins"):
            return cls(
                partitions, broadcast(Layout(binning, pack(sizes, homes, binning.pre_sample.points, partitions)))
            )

    def bins(self, points: Any) -> Indices:
        """The key of each row of a matrix. The rows of a heavy bin are spread over several keys."""
        features = np.require(points, np.float64, ["C", "W"])
        centers = self.layout.value.binning.pre_sample
        d = centers.points.shape[1]
        if features.ndim != 2 or features.shape[1] != d or not np.isfinite(features).all():
            raise InputError(
                f"Expected a matrix of finite numbers with {d} columns, not one of shape {features.shape}."
            )
        if (unusable := centers.metric.unusable(features)) and unusable[0].any():
            raise InputError(f"Row {unusable[0].argmax()} {unusable[1]}. Leave it out.")
        return self.locate(features)[1]

    def split(self, points: Any) -> Iterator[tuple[int, Features]]:
        """A matrix as (key, rows) pairs for `partitionBy`, one for each partition that gets any."""
        keys = self.bins(points)
        return ((key, np.asarray(points)[rows]) for key, rows in self.groups(keys))

    def locate(self, features: Features) -> tuple[Indices, Indices]:
        """Each row's bucket and key."""
        binning, packing = self.layout.value.binning, self.layout.value.packing
        buckets, _ = binning.buckets(binning.pre_sample.metric.embed(features))
        if packing is None:
            return buckets, buckets
        keys = packing.first_key[buckets]
        heavy = np.flatnonzero(packing.pieces[buckets] > 1)
        keys[heavy] += _salts(features[heavy]) % packing.pieces[buckets[heavy]]
        return buckets, keys

    def partitions(self, keys: Indices) -> Indices:
        packing = self.layout.value.packing
        return keys % self.numPartitions if packing is None else packing.partition_of_key[keys]

    def groups(self, keys: Indices) -> Iterator[tuple[int, Indices]]:
        """The rows bound for each partition, under one of their keys: Spark asks about every record."""
        return ((int(keys[rows[0]]), rows) for rows in split_by(self.partitions(keys)))

    def destroy(self) -> None:
        self.layout.destroy()

    def _partition_of(self, key: int) -> int:
        return int(self.partitions(np.asarray(key)))


def pre_sample(data: Dataset, size: int, bins: int, lsh: LshOptions, near_share: float) -> tuple[Rows, Binning]:
    """Q, and hashes whose least scale leaves about `near_share` of the rows too near to Q to be hashed."""
    check_has_means(data.metric)
    with data.round("pre-sample", paper_round=1):
        size = min(size, max(1, data.collect_limit // 3))
        drawn = collect.sample(data, size + min(size, HELD_OUT))
        if drawn is None:
            raise InputError("--max-collect leaves no room for the pre-sample. Raise it.")
        if not len(drawn):
            raise InputError(f"Every weight in {data.columns.weight!r} is 0. Give some row a weight.")
        drawn = drawn[np.argsort(drawn.hashes, kind="stable")]
        points = data.points(drawn)
        return drawn[:size], Binning.draw(
            data.metric, points[:size], points[size:], near_share, bins, lsh, data.run.seed
        )


def _salts(features: Features) -> Indices:
    """A row's hash, plus how many equal rows came before it, so that even equal rows spread out."""
    hashes = row_hashes(features, 0)
    first = first_equal(features, hashes)
    order = np.argsort(first, kind="stable")
    earlier = np.empty(len(first), np.int64)
    earlier[order] = np.arange(len(first)) - first[order].searchsorted(first[order])
    return (hashes >> np.uint64(32)).astype(np.int64) + earlier
