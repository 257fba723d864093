"""What the rest of the package needs from a table, whoever reads it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa
from pyspark import RDD, SparkContext

from kcenter_spark.errors import InputError
from kcenter_spark.tables.hadoop import HadoopPath

Item = TypeVar("Item")
BatchReader = Callable[[int, Iterator[pa.RecordBatch]], Iterator[Item]]
"""Called with a partition's number and its batches."""


@dataclass(frozen=True)
class NewColumns:
    fields: Sequence[pa.Field]
    compute: Callable[[pa.RecordBatch], Sequence[pa.Array]]

    def append_to(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        schema = pa.schema([*batch.schema, *self.fields])
        return pa.RecordBatch.from_arrays([*batch.columns, *self.compute(batch)], schema=schema)


@dataclass(frozen=True)
class CsvStyle:
    delimiter: str = ","
    decimal: str = "."
    encoding: str = "utf-8-sig"
    numeric: tuple[str, ...] = ()
    """Columns of numbers, even where a bad cell keeps them as text."""


class Table(ABC):
    context: SparkContext
    schema: pa.Schema
    csv_style: CsvStyle | None = None
    default_id: str | None = None

    @abstractmethod
    def map_batches(self, columns: Sequence[str], read: BatchReader[Item]) -> "RDD[Item]":
        """Whatever `read` yields for each partition."""

    @abstractmethod
    def write_batches(self, batches: "RDD[pa.RecordBatch]", added: Sequence[pa.Field], folder: HadoopPath) -> None:
        """Write this table's rows, rearranged and with added columns, as one Parquet file for each partition."""

    def write(self, new: NewColumns, folder: HadoopPath) -> None:
        """Write every row and column as Parquet, and the new columns after them."""
        self.write_batches(self.extended_batches(new), new.fields, folder)

    def extended_batches(self, new: NewColumns) -> "RDD[pa.RecordBatch]":
        return self.map_batches(self.schema.names, lambda _, batches: map(new.append_to, batches))

    def name_row(self, position: int) -> str:
        return f"row {position + 1:,}"

    def refuse_clash(self, names: Sequence[str]) -> None:
        for column in self.schema.names:
            if column.lower() in map(str.lower, names):
                raise InputError(
                    f"The input already has a column named {column!r}, which the output would add. Rename it first."
                )
