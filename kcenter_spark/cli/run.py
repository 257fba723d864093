"""What the jobs do around their drivers: open the input, guard the output, tell the user."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from pyspark import SparkContext

from kcenter_spark.cli.commands import Request
from kcenter_spark.cli.events import Listener
from kcenter_spark.drivers import assign, saved
from kcenter_spark.options import InputOptions
from kcenter_spark.results import folder
from kcenter_spark.results.destination import Destination
from kcenter_spark.results.result import Result
from kcenter_spark.results.wording import describe
from kcenter_spark.spark.dataset import Dataset, open_dataset
from kcenter_spark.tables.hadoop import HadoopPath
from kcenter_spark.tables.source import Source, open_table
from kcenter_spark.tables.table import Table


class Run:
    def __init__(self, request: Request, context: SparkContext, listener: Listener) -> None:
        self.request, self.context, self.options = request, context, request.options
        self._listener = listener

    def say(self, text: str) -> None:
        self._listener("say", text)

    def path(self, option: str) -> HadoopPath:
        return HadoopPath(self.context, self.request.get(option))

    def destination(self) -> Destination:
        inputs = self.request.build(Source).roots(self.context) if self.request.get("input") else []
        inputs += [self.path("model")] if self.request.get("model") else []
        return Destination(self.path("output"), self.request.get("overwrite"), inputs)

    def table(self) -> Table:
        writes_rows = self.request.get("assign") or self.request.name == "assign"
        return open_table(
            self.context, self.request.build(Source), needs_spark_writer=writes_rows and not self.path("output").local
        )

    def dataset(self, table: Table, options: InputOptions) -> AbstractContextManager[Dataset]:
        return open_dataset(table, options, self.options, partial(self._listener, "round"))

    def fit(self, driver: Callable[[Dataset, Any], Result]) -> None:
        """Run a driver that finds centers, and save what it returns."""
        self._produce(self.request.name, None, lambda data: driver(data, self.options), self.request.get("assign"))

    def apply(self, driver: Callable[[Dataset, Result], Result]) -> None:
        """Run a driver on a saved result, and save what it returns with each row's center."""
        model = folder.load(self.path("model"))
        self._produce(model.summary.job, model, lambda data: driver(data, model), writes_rows=True)

    def announce(self, result: Result, destination: Destination) -> None:
        self.say(describe(result.summary, str(destination)))

    def _produce(self, job: str, model: Result | None, driver: Callable[[Dataset], Result], writes_rows: bool) -> None:
        destination, table, options = self.destination(), self.table(), self.request.input_options
        if model:
            options = replace(saved.inherit(model.summary, options, table.schema), keep=())
        if writes_rows:
            table.refuse_clash([field.name for field in assign.added_fields(job)])
        with destination.draft() as draft, self.dataset(table, options) as data:
            result = driver(data)
            if writes_rows:
                assign.write_assignments(data, model or result, draft / folder.ASSIGNMENTS, "parquet")
            result = replace(result, summary=replace(result.summary, rounds=[asdict(each) for each in data.round.log]))
            folder.save(result, draft)
        self.announce(result, destination)
