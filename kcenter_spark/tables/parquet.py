"""Plain Parquet files that the tasks open themselves: ten times as fast as Spark's reader."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import RDD, SparkContext

from kcenter_spark.errors import InputError
from kcenter_spark.tables.arrow import in_heaps
from kcenter_spark.tables.hadoop import HadoopPath
from kcenter_spark.tables.table import BatchReader, Item, NewColumns, RowOutput, Table

TASK_VALUES = 1 << 26
MIN_TASK_VALUES = 1 << 16
BATCH_VALUES = 1 << 19
ROW_GROUP_BYTES = 64 << 20
SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"


@dataclass(frozen=True)
class Piece:
    """A range of rows in one row group."""

    path: str
    group: int
    start: int
    stop: int
    values_per_row: float


class ParquetTable(Table):
    def __init__(self, context: SparkContext, paths: Sequence[str]) -> None:
        self.context = context
        self._groups: list[Piece] = []
        schemas = [self._add_file(path) for path in paths]
        try:
            self.schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"The input's files disagree on a column: {error}. Write them with one schema.") from None

    def map_batches(self, columns: Sequence[str], read: BatchReader[Item]) -> "RDD[Item]":
        schema = pa.schema([self.schema.field(name) for name in columns])
        tasks = _share_out(self._groups, self.context.defaultParallelism)
        return self.context.parallelize(list(enumerate(tasks)), len(tasks)).flatMap(
            lambda task: read(task[0], _batches(task[1], schema))
        )

    def write(self, new: NewColumns, output: RowOutput) -> None:
        extended = self.map_batches(self.schema.names, lambda _, batches: map(new.append_to, batches))
        self.write_batches(extended, new.fields, output)

    def write_batches(self, batches: "RDD[pa.RecordBatch]", added: Sequence[pa.Field], output: RowOutput) -> None:
        write_locally(batches, _with_fields(self.schema, added), output.folder)

    def name_row(self, position: int) -> str:
        in_file = 0
        for piece in self._groups:
            in_file = in_file if piece.group else 0
            if position < piece.stop:
                break
            position, in_file = position - piece.stop, in_file + piece.stop
        return f"row {in_file + position + 1:,} of {os.path.basename(piece.path)}"

    def _add_file(self, path: str) -> pa.Schema:
        try:
            file = _open(path)
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"Cannot read {path} as Parquet: {error}\nIf it is something else, give --format."
            ) from None
        for index in range(file.metadata.num_row_groups):
            group = file.metadata.row_group(index)
            values = sum(group.column(leaf).num_values for leaf in range(group.num_columns))
            self._groups.append(Piece(path, index, 0, group.num_rows, max(1, values / max(1, group.num_rows))))
        instants = {leaf.path for leaf in file.schema if leaf.physical_type == "INT96"}
        fields = [
            field.with_type(pa.timestamp("us", "UTC") if field.name in instants else _plain(field.type))
            for field in file.schema_arrow
        ]
        return pa.schema(fields, file.schema_arrow.metadata)


def write_locally(batches: "RDD[pa.RecordBatch]", schema: pa.Schema, folder: HadoopPath) -> None:
    folder.make_folder()
    batches.mapPartitionsWithIndex(partial(_write_part, schema, str(folder.local))).collect()


def _write_part(schema: pa.Schema, folder: str, part: int, batches: Iterable[pa.RecordBatch]) -> list[None]:
    """One part file, which appears whole even if two attempts of a task write it at once."""
    draft = f"{folder}/.{uuid.uuid4().hex}"
    # A dictionary of floats is slow to build and is nearly always thrown away.
    repetitive = [field.name for field in schema if not (pa.types.is_floating(field.type) or field.type.num_fields)]
    with pq.ParquetWriter(draft, schema, use_dictionary=repetitive) as writer:
        for held in in_heaps(batches, ROW_GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(held, schema))
    os.replace(draft, f"{folder}/part-{part:05}.parquet")
    return []


def _open(path: str) -> pq.ParquetFile:
    return pq.ParquetFile(pa.OSFile(path), buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us")


def _plain(kind: pa.DataType) -> pa.DataType:
    """The type without a storage trick that Arrow cannot sort or join."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    return (
        {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind)
        if not kind.num_fields
        else kind
    )


def _share_out(groups: Sequence[Piece], parallelism: int) -> list[list[Piece]]:
    """Equal shares, cutting row groups where needed: one huge group must not mean one busy core."""
    total = sum(group.stop * group.values_per_row for group in groups)
    waves = -(-total // (TASK_VALUES * parallelism))
    count = int(max(1, min(waves * parallelism, total // MIN_TASK_VALUES)))
    tasks: list[list[Piece]] = [[] for _ in range(count)]
    share, before = total / count, 0.0
    for group in groups:
        values = group.stop * group.values_per_row
        cuts = max(1, round(4 * values / share)) if values > share / 4 else 1
        for cut in range(cuts if values else 0):
            start, stop = group.stop * cut // cuts, group.stop * (cut + 1) // cuts
            task = tasks[min(count - 1, int((before + values * (cut + 0.5) / cuts) / share))]
            if task and (task[-1].path, task[-1].group) == (group.path, group.group):
                start = task.pop().start
            task.append(Piece(group.path, group.group, start, stop, group.values_per_row))
        before += values
    return tasks


def _batches(pieces: Sequence[Piece], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    path, file = "", None
    for piece in pieces:
        if file is None or piece.path != path:
            path, file = piece.path, _open(piece.path)
        size, position = max(16, int(BATCH_VALUES / piece.values_per_row)), 0
        present = [name for name in schema.names if name in file.schema_arrow.names]
        for batch in file.iter_batches(size, [piece.group], present, use_threads=False):
            start, stop = max(piece.start - position, 0), min(piece.stop - position, batch.num_rows)
            if start < stop:
                yield _conform(batch.slice(start, stop - start), schema)
            position += batch.num_rows
            if position >= piece.stop:
                break


def _conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    found = dict(zip(batch.schema.names, batch.columns, strict=True))
    arrays = [found[field.name] if field.name in found else pa.nulls(batch.num_rows, field.type) for field in schema]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _with_fields(schema: pa.Schema, fields: Sequence[pa.Field]) -> pa.Schema:
    """Spark trusts its own note of the schema, which also marks Vector columns, so extend that too."""
    metadata = dict(schema.metadata or {})
    if SPARK_SCHEMA in metadata:
        note = json.loads(metadata.pop(SPARK_SCHEMA))
        if [field["name"] for field in note["fields"]] == schema.names:
            names = {"int32": "integer", "int64": "long", "bool": "boolean", "double": "double"}
            note["fields"] += [
                {"name": field.name, "type": names[str(field.type)], "nullable": True, "metadata": {}}
                for field in fields
            ]
            metadata[SPARK_SCHEMA] = json.dumps(note).encode()
    return pa.schema([*schema, *fields], metadata)
