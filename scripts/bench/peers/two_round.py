"""Malkomes et al. (NeurIPS 2015): farthest-first in each partition, then on the union."""

from collections.abc import Iterator

import numpy as np
from pyspark.sql import SparkSession

from scripts.bench.peers import common


def main() -> None:
    given = common.arguments()
    frame = SparkSession.builder.getOrCreate().read.parquet(given.input)

    def local_centers(batches: Iterator[np.ndarray]) -> np.ndarray:
        points = np.concatenate(list(batches))
        return points[common.farthest_first(points, given.k)[0]]

    centers = local_centers(iter(common.on_partitions(frame, local_centers)))
    radii = common.on_partitions(frame, lambda batches: max(common.nearest(each, centers)[1].max() for each in batches))
    common.report(radius=float(max(radii)))


if __name__ == "__main__":
    main()
