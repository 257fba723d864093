"""Any DataFrame as a table. This is the general route: Spark knows every source and credential."""

import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark import RDD, TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql import types as sql_types
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type

from kcenter_spark.errors import InputError
from kcenter_spark.tables.hadoop import HadoopPath
from kcenter_spark.tables.table import BatchReader, Item, NewColumns, Table


class FrameTable(Table):
    def __init__(self, frame: DataFrame) -> None:
        if type(frame).__module__.startswith("pyspark.sql.connect"):
            raise InputError("Spark Connect has no RDDs, which these algorithms need. Use a classic SparkSession.")
        self.frame = frame
        self.context = frame.sparkSession.sparkContext
        self.schema = pa.schema([(field.name, to_arrow_type(field.dataType)) for field in frame.schema])

    def map_batches(self, columns: Sequence[str], read: BatchReader[Item]) -> "RDD[Item]":
        def pickled(batches: Any) -> Iterator[pa.RecordBatch]:
            task: Any = TaskContext.get()
            for item in read(task.partitionId(), batches):
                yield pa.record_batch({"item": pa.array([pickle.dumps(item, 5)], pa.binary())})

        items = self.frame.select(*map(column, columns)).mapInArrow(pickled, "item binary")
        return items.rdd.map(lambda row: pickle.loads(row[0]))

    def extended(self, new: NewColumns) -> DataFrame:
        # Plain names inside, because mapInArrow takes a dot in a name for a field of a struct.
        names = self.frame.columns
        added = [sql_types.StructField(field.name, from_arrow_type(field.type)) for field in new.fields]
        plain = self.frame.toDF(*(f"_{position}" for position in range(len(names))))

        def extend(batches: Any) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                longer = new.append_to(batch.rename_columns(names))
                yield longer.rename_columns([*batch.schema.names, *(field.name for field in new.fields)])

        frame = plain.mapInArrow(extend, sql_types.StructType([*plain.schema, *added]))
        return frame.toDF(*names, *(field.name for field in added))

    def write(self, new: NewColumns, folder: HadoopPath, file_format: str) -> None:
        self.extended(new).write.format(file_format).option("header", True).save(str(folder))


def column(name: str) -> Column:
    """The column of exactly this name, dots and backticks included."""
    return sql.col("`" + name.replace("`", "``") + "`")
