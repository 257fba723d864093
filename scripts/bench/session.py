"""Drivers called in one long-lived Spark application, for suites that measure quality and not time."""

import functools
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kcenter_spark.cli import settings
from kcenter_spark.options import InputOptions, RunOptions
from kcenter_spark.tables import arrow


@functools.cache
def spark() -> Any:
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    conf: Any = settings.defaults_for("local[*]", {}) | {"spark.python.daemon.module": "kcenter_spark.quick_start"}
    session = SparkSession.builder.master("local[*]").config(map=conf).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    return session


@contextmanager
def dataset(points: np.ndarray, options: RunOptions, metric: str = "euclidean") -> Iterator[Any]:
    from kcenter_spark.spark.dataset import open_dataset
    from kcenter_spark.tables.parquet import ParquetTable

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "points.parquet")
        pq.write_table(pa.table({"features": arrow.from_features(points, points.dtype.type)}), path)
        with open_dataset(
            ParquetTable(spark().sparkContext, [str(path)]), InputOptions(metric=metric), options
        ) as data:
            yield data


def solve(driver: Any, points: np.ndarray, options: RunOptions, metric: str = "euclidean") -> Any:
    with dataset(points, options, metric) as data:
        return driver(data, options)
