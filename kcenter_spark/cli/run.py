"""What the jobs do around their drivers: open the input, guard the output, tell the user."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import SparkContext

from kcenter_spark.cli.commands import COMMANDS, Request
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
from kcenter_spark.tables.table import RowOutput, Table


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
        inputs += [self.path(option) for option in ("model", "start") if self.request.get(option)]
        return Destination(self.path("output"), self.request.get("overwrite"), inputs)

    def table(self, option: str = "input") -> Table:
        if option != "input":
            return open_table(
                self.context, Source(self.request.get(option), read_option=self.request.get("read_option") or {})
            )
        writes_rows = self.request.get("assign") or self.request.name in ("assign", "partition")
        is_remote = writes_rows and not self.path("output").local
        return open_table(self.context, self.request.build(Source), needs_spark_writer=is_remote)

    def dataset(self, table: Table, options: InputOptions) -> AbstractContextManager[Dataset]:
        return open_dataset(table, options, self.options, partial(self._listener, "round"))

    def fit(self, driver: Callable[[Dataset, Any], Result], model: Result | None = None) -> None:
        """Run a driver that finds centers, and save what it returns."""
        writes_rows = self.request.get("assign")

        def work(data: Dataset, rows: RowOutput) -> Result:
            result = driver(data, self.options)
            if writes_rows:
                assign.write_assignments(data, result, rows)
            return result

        self.produce(work, assign.added_fields(self.request.name) if writes_rows else (), model)

    def produce(
        self, work: Callable[[Dataset, RowOutput], Result], added: Sequence[pa.Field], model: Result | None = None
    ) -> None:
        """Open the input, as `model` did if there is one, and publish the work's rows and result together."""
        destination, table, options = self.destination(), self.table(), self.request.input_options
        if model:
            options = saved.inherit(model.summary, options, table.schema)
        if not any(param.name == "keep" for param in COMMANDS[self.request.name].params):
            options = replace(options, keep=())
        table.refuse_clash([field.name for field in added])
        with destination.draft() as draft, self.dataset(table, options) as data:
            result = work(data, RowOutput(draft / folder.ASSIGNMENTS, "parquet"))
            result = replace(result, summary=replace(result.summary, rounds=[asdict(each) for each in data.round.log]))
            folder.save(result, draft)
        self.announce(result, destination)

    def announce(self, result: Result, destination: Destination) -> None:
        self.say(describe(result.summary, str(destination)))
