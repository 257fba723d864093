"""What no job can beat. `--variant` is empty, read or product."""

import time

from scripts.bench.peers import common


def main() -> None:
    given = common.arguments()
    if given.variant == "product":
        import numpy as np

        square, start = np.ones((4096, 4096), np.float32), time.perf_counter()
        square @ square
        common.report(gigaflops=2 * 4096**3 / 1e9 / (time.perf_counter() - start))
        return
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    if given.variant == "read":
        common.report(
            rows=sum(common.on_partitions(spark.read.parquet(given.input), lambda parts: sum(map(len, parts))))
        )
    else:
        common.report(rows=spark.sparkContext.parallelize([0, 1], 2).count())


if __name__ == "__main__":
    main()
