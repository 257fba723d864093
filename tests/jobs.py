"""Runs the programs under jobs/ in the tests' one Spark application."""

import itertools
import json
import runpy
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kcenter_spark.cli import settings
from kcenter_spark.cli.commands import COMMANDS, Request
from kcenter_spark.cli.run import Run
from kcenter_spark.options import InputOptions, RunOptions
from kcenter_spark.spark.dataset import open_dataset
from kcenter_spark.tables.frame import FrameTable
from kcenter_spark.tables.parquet import ParquetTable


@dataclass
class Output:
    path: Path
    said: str = ""

    @property
    def summary(self):
        return json.loads((self.path / "summary.json").read_text())

    @property
    def centers(self):
        return pq.read_table(self.path / "centers.parquet")

    @property
    def features(self):
        return np.array(self.centers["features"].to_pylist())

    @property
    def ids(self):
        return self.centers["id"].to_pylist()

    @property
    def assignments(self):
        return pq.read_table(self.path / "assignments")

    def round(self, name):
        return next(each for each in self.summary["rounds"] if each["name"] == name)


def as_table(points, ids=None, **more):
    cells = pa.array(list(points)) if isinstance(points, np.ndarray) else points
    return pa.table({"id": np.arange(len(points)) if ids is None else ids, "features": cells, **more})


class Jobs:
    def __init__(self, context, folder):
        self.context, self.folder = context, folder
        self._numbers = itertools.count()

    def fresh(self, name):
        return self.folder / f"{name}-{next(self._numbers)}"

    def write(self, data, ids=None, **more):
        path = self.fresh("input").with_suffix(".parquet")
        pq.write_table(data if isinstance(data, pa.Table) else as_table(data, ids, **more), path)
        return path

    def run(self, name, *arguments, output=None, on_round=None):
        output = output or self.fresh("output")
        words = [*map(str, arguments), *([] if name == "verify" else ["-o", str(output)])]
        typed = click.Command(name, params=list(COMMANDS[name].params)).make_context(name, words).params
        said = []
        handlers = {"say": said.append, "round": on_round}
        run = Run(Request(name, typed), self.context, lambda kind, text: (handlers.get(kind) or len)(text))
        run.execute(runpy.run_path(str(settings.bundled("jobs") / f"{name}.py"))["program"])
        return Output(Path(output), "\n".join(said))

    def fit(self, name, points, *arguments):
        """Run a job on a matrix whose ids are its row numbers."""
        return self.run(name, self.write(points), "--id", "id", *arguments)

    def verify(self, source, output, *arguments):
        said = self.run("verify", source, "--model", output.path, *arguments).said
        assert said.endswith("The result holds for this data.")
        return said

    @contextmanager
    def dataset(self, points, metric=None, run=None, **options):
        table = (
            ParquetTable(self.context, [str(self.write(points))])
            if isinstance(points, np.ndarray)
            else FrameTable(points)
        )
        with open_dataset(table, InputOptions(id="id", metric=metric, **options), run or RunOptions()) as data:
            yield data

    def in_partitions(self, spark, points, count, seed=0):
        """A DataFrame of the rows, shuffled, in exactly this many partitions."""
        rows = [(int(i), points[i].tolist()) for i in np.random.default_rng(seed).permutation(len(points))]
        return spark.createDataFrame(self.context.parallelize(rows, count), "id long, features array<double>")
