"""Where a job's rows go, and in which format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark import RDD

from kcenter_spark.tables import csv_output
from kcenter_spark.tables.hadoop import HadoopPath
from kcenter_spark.tables.table import CsvStyle, NewColumns, Table

SPREADSHEET_ROWS = 1_048_575
ONE_FILE_BYTES = 256 << 20


@dataclass(frozen=True)
class RowOutput:
    folder: HadoopPath
    csv_style: CsvStyle | None = None
    """None for Parquet."""

    def write(self, table: Table, new: NewColumns, rows: int) -> None:
        """Every row and column, in order, and the new columns after them."""
        if self.csv_style is None:
            table.write(new, self.folder)
            return
        if rows > SPREADSHEET_ROWS:
            self.write_batches(table, table.extended_batches(new), new.fields)
            return
        batches, style = table.extended_batches(new), self.csv_style
        chunks = batches.mapPartitions(partial(csv_output.as_text, style=style)).cache()
        try:
            if chunks.map(len).sum() > ONE_FILE_BYTES:
                self.write_batches(table, batches, new.fields)
            else:
                csv_output.write_file(
                    self.folder / "part-00000.csv", _names(table, new.fields), chunks.collect(), style
                )
        finally:
            chunks.unpersist()

    def write_batches(self, table: Table, batches: "RDD[pa.RecordBatch]", added: Sequence[pa.Field]) -> None:
        """The table's rows, rearranged and with added columns, one file for each partition."""
        if self.csv_style is None:
            table.write_batches(batches, added, self.folder)
        else:
            csv_output.write_parts(batches, _names(table, added), self.csv_style, self.folder)


def _names(table: Table, added: Sequence[pa.Field]) -> list[str]:
    return [*table.schema.names, *(field.name for field in added)]
