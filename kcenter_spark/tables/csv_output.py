"""Rows as CSV that opens rightly in the spreadsheet that wrote the input."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD

from kcenter_spark.tables import arrow
from kcenter_spark.tables.decode import NUMBER
from kcenter_spark.tables.hadoop import HadoopPath
from kcenter_spark.tables.table import CsvStyle

FORMULA = r"^[\s]*[=+\-@]|^[\t\r]"


def write_file(file: HadoopPath, names: Sequence[str], chunks: Sequence[str], style: CsvStyle) -> None:
    def write(path: Path) -> None:
        with path.open("w", encoding=style.encoding, newline="") as out:
            out.writelines(f"{chunk}\n" for chunk in (_header(names, style), *chunks))

    file.put(write)


def write_parts(batches: "RDD[pa.RecordBatch]", names: Sequence[str], style: CsvStyle, folder: HadoopPath) -> None:
    """One UTF-8 file for each partition."""
    header = "\ufeff" + _header(names, style)
    batches.mapPartitions(lambda part: chain([header], as_text(part, style))).saveAsTextFile(str(folder))
    for part in folder.children():
        if part.name.startswith("part-"):
            part.rename(folder / f"{part.name}.csv")


def as_text(batches: Iterable[pa.RecordBatch], style: CsvStyle) -> Iterator[str]:
    """The lines of each batch, joined."""
    for batch in batches:
        if batch.num_rows:
            cells = [_cells(batch[name], style, name in style.numeric) for name in batch.schema.names]
            yield _joined(pc.binary_join_element_wise(*cells, style.delimiter, null_handling="replace"), "\n")


def _header(names: Sequence[str], style: CsvStyle) -> str:
    return _joined(_cells(pa.array(names), style, False), style.delimiter)


def _joined(cells: pa.Array, separator: str) -> str:
    return str(pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), separator)[0].as_py())


def _cells(values: pa.Array, style: CsvStyle, is_numeric: bool) -> pa.Array:
    kind = values.type
    if arrow.is_list(kind) and arrow.is_number(kind.value_type):
        text = pc.binary_join_element_wise("[", pc.binary_join(values.cast(pa.list_(pa.string())), ", "), "]", "")
    elif kind.num_fields or arrow.is_binary(kind):
        show = bytes.hex if arrow.is_binary(kind) else lambda cell: json.dumps(cell, default=str)
        text = pa.array([None if cell is None else show(cell) for cell in values.to_pylist()], pa.string())
    else:
        text = values.cast(pa.string())
    if arrow.is_text(kind):
        # A spreadsheet would run such text as a formula. The apostrophe is its own sign for "this is text".
        is_formula = pc.and_(
            pc.match_substring_regex(text, FORMULA),
            pc.invert(pc.match_substring_regex(text, NUMBER.replace(r"\.", "[.,]"))),
        )
        text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    if style.decimal != "." and (is_numeric or arrow.is_number(kind)):
        text = pc.if_else(pc.match_substring_regex(text, NUMBER), pc.replace_substring(text, ".", style.decimal), text)
    needs_quotes = pc.or_(pc.match_substring_regex(text, '["\r\n]'), pc.match_substring(text, style.delimiter))
    return pc.if_else(
        needs_quotes, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text
    )
