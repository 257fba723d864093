"""CSV files as a table. Spark splits the cells and nothing more, since it misreads silently."""

import functools
import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql import types as sql_types

from kcenter_spark.errors import InputError
from kcenter_spark.options import BIT_METRICS, InputOptions
from kcenter_spark.tables import csv_numbers
from kcenter_spark.tables.columns import matching
from kcenter_spark.tables.csv_layout import CsvLayout, inspect
from kcenter_spark.tables.frame import FrameTable, column
from kcenter_spark.tables.hadoop import HadoopPath
from kcenter_spark.tables.table import CsvStyle

OVERFLOW = "_past_the_last_column"
BLANKS = ' \t\r\n\ufeff"'
WORTH_SPLITTING = 32 << 20
OWN_OPTIONS = ("header", "decimal", "mergeschema", "inferschema", "delimiter", "charset", "encoding", "sep")


def read_csv(
    session: SparkSession,
    files: Sequence[HadoopPath],
    given: Mapping[str, str],
    wanted: InputOptions,
    base: HadoopPath | None,
) -> tuple[DataFrame, CsvStyle]:
    """`base` is the folder whose key=value subfolders are columns too."""
    options = {key.lower(): value for key, value in given.items()}
    # Spark 4 otherwise knows no Windows encoding.
    session.conf.set("spark.sql.legacy.javaCharsets", "true")
    by_layout = defaultdict(list)
    for file in files:
        by_layout[inspect(file, wanted.features, options)].append(file)
    first, *others = by_layout
    for layout in others:
        if (odd := {*map(str.lower, layout.names)} ^ {*map(str.lower, first.names)}) and options.get(
            "mergeschema"
        ) != "true":
            raise InputError(
                f"{by_layout[first][0].name} and {by_layout[layout][0].name} have different columns: only one has "
                f"{', '.join(sorted(odd))}.\nGive --read-option mergeSchema=true to leave missing columns empty."
            )
    parts = (_cells(session, layout, members, options, base) for layout, members in by_layout.items())
    text = functools.reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), parts)
    evidence = FrameTable(text).map_batches(text.columns, csv_numbers.gather_evidence).fold({}, operator.or_)
    _refuse_misreads(evidence, first)

    names = [
        name for name in text.columns if (name, "filled") in evidence or not (name == OVERFLOW or name.startswith("_c"))
    ]
    ids = matching(names, wanted.id) if wanted.id else []
    features = [name for each in wanted.features for name in matching(names, each) if name not in ids]
    is_bits = wanted.metric in BIT_METRICS and len(features) == 1
    numeric = [*([] if is_bits else features), *(matching(names, wanted.weight) if wanted.weight else [])]
    mark = csv_numbers.decimal_mark(evidence, names, numeric, first.delimiter, options)
    roles = dict.fromkeys(features, "text") | dict.fromkeys(numeric, "number") | dict.fromkeys(ids, "id")
    frame = text.select(
        *(csv_numbers.typed(column(name), name, evidence, mark, roles.get(name, "other")).alias(name) for name in names)
    )
    return frame, CsvStyle(
        first.delimiter, mark, "utf-16" if first.encoding.startswith("utf-16") else "utf-8-sig", tuple(numeric)
    )


def _cells(
    session: SparkSession,
    layout: CsvLayout,
    files: Sequence[HadoopPath],
    options: Mapping[str, str],
    base: HadoopPath | None,
) -> DataFrame:
    paths, names = [file.literal_glob for file in files], [*layout.names, OVERFLOW]
    settings = layout.spark_options | {"multiline": str(not _is_splittable(session, layout, files))}
    settings |= {key: value for key, value in options.items() if key not in OWN_OPTIONS} | (
        {"basePath": str(base)} if base else {}
    )
    schema = sql_types.StructType([sql_types.StructField(name, sql_types.StringType()) for name in names])
    frame = session.read.options(**settings).schema(schema).csv(paths)
    # Spark cannot skip lines, so the header, the title rows and empty rows are known by their content.
    unwanted = {"".join(row).translate(dict.fromkeys(map(ord, BLANKS))) for row in layout.above_data} | {""}
    content = sql.translate(sql.concat_ws("", *map(column, names)), BLANKS, "")

    def tidy(name: str) -> Column:
        cell = column(name).cast("string")
        # Lines end at \n, so that a file may mix both kinds of ending. That leaves \r on a row's last cell.
        has_stray = cell.endswith("\r") | cell.startswith("\ufeff")
        stripped = sql.nullif(sql.regexp_replace(cell, "^\ufeff|\r$", ""), sql.lit(""))
        return sql.when(has_stray, stripped).otherwise(cell).alias(name)

    return frame.where(~content.isin(*unwanted)).select(*map(tidy, frame.columns))


def _is_splittable(session: SparkSession, layout: CsvLayout, files: Sequence[HadoopPath]) -> bool:
    """A large file can be shared among tasks only if no cell holds a line break."""
    if layout.encoding.startswith(("utf-16", "utf-32")) or max(file.size() for file in files) < WORTH_SPLITTING:
        return False
    lines = session.read.text([file.literal_glob for file in files])
    quotes = sql.length("value") - sql.length(sql.translate("value", '"', ""))
    return lines.where(sql.col("value").contains('"') & (quotes % 2 == 1)).isEmpty()


def _refuse_misreads(evidence: csv_numbers.Evidence, layout: CsvLayout) -> None:
    if evidence.get((OVERFLOW, "filled")):
        raise InputError(
            f"A row has more cells than the header's {len(layout.names)}: "
            f"one more is {evidence[OVERFLOW, 'filled']!r}.\n"
            f"Put quotes around cells that hold {layout.delimiter!r}, "
            "or give the right delimiter with --read-option sep=CHARACTER."
        )
    for (name, kind), cell in evidence.items():
        if kind == "undecodable" and layout.encoding == "ascii":
            raise InputError(
                f"{cell!r} in column {name!r} is not UTF-8. Give the encoding, "
                "as in --read-option encoding=windows-1252."
            )
