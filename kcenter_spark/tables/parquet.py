"""Plain Parquet files, read by pyarrow inside the tasks: ten times as fast as through Spark."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import SparkContext

from kcenter_spark.errors import InputError
from kcenter_spark.tables.local import BATCH_VALUES, LocalTable, Piece


class ParquetTable(LocalTable):
    def __init__(self, context: SparkContext, paths: Sequence[str]) -> None:
        schemas, pieces = zip(*map(_describe, paths), strict=True)
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"The input's files disagree on a column: {error}. Write them with one schema.") from None
        super().__init__(context, schema, [piece for of_file in pieces for piece in of_file], _batches)


def _describe(path: str) -> tuple[pa.Schema, list[Piece]]:
    try:
        file = _open(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}\nIf it is something else, give --format.") from None
    pieces = []
    for index in range(file.metadata.num_row_groups):
        group = file.metadata.row_group(index)
        values = sum(group.column(leaf).num_values for leaf in range(group.num_columns))
        pieces.append(Piece(path, index, 0, group.num_rows, max(1, values / max(1, group.num_rows))))
    instants = {leaf.path for leaf in file.schema if leaf.physical_type == "INT96"}
    fields = [
        field.with_type(pa.timestamp("us", "UTC") if field.name in instants else _plain(field.type))
        for field in file.schema_arrow
    ]
    return pa.schema(fields, file.schema_arrow.metadata), pieces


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
