"""CSV files as a table whose columns have the types that their text can take without loss."""

import copy
import operator
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from kcenter_spark.tables.frame import FrameTable, column
from kcenter_spark.tables.hadoop import HadoopPath

# No leading zeros and no more digits than the type holds: such text is a code, not a number.
LOSSLESS = {
    "long": r"^(0|-?[1-9]\d{0,17})$",
    "double": r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d{1,3})?$",
}


class CsvTable(FrameTable):
    is_csv = True

    def __init__(self, session: SparkSession, files: Sequence[HadoopPath], options: Mapping[str, str]) -> None:
        defaults = {"header": "true", "enforceSchema": "false", "escape": '"', "multiLine": "true"}
        text = session.read.options(**{**defaults, **options}).csv([file.literal_glob for file in files])
        super().__init__(_typed(text))

    def with_text(self, name: str) -> "CsvTable":
        table = copy.copy(self)
        FrameTable.__init__(table, self.frame.withColumn(name, column(name).cast("string")))
        return table


def _typed(text: DataFrame) -> DataFrame:
    def misfits(_: int, batches: Iterator[pa.RecordBatch]) -> Iterator[set[tuple[str, str]]]:
        for batch in batches:
            yield {
                (name, kind)
                for name in batch.schema.names
                for kind, pattern in LOSSLESS.items()
                if pc.all(pc.match_substring_regex(batch[name], pattern)).as_py() is False
            }

    ruled_out = FrameTable(text).map_batches(text.columns, misfits).fold(set(), operator.or_)
    kinds = {
        name: next((kind for kind in LOSSLESS if (name, kind) not in ruled_out), "string") for name in text.columns
    }
    return text.select(*(column(name).cast(kind).alias(name) for name, kind in kinds.items()))
