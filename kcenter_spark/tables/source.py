"""From a path to a table, by the fastest route that can read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark import SparkContext
from pyspark.sql import SparkSession

from kcenter_spark.errors import InputError
from kcenter_spark.tables.hadoop import HadoopPath
from kcenter_spark.tables.table import Table

FORMATS = {"parquet": "parquet", "csv": "csv"}


@dataclass(frozen=True)
class Source:
    input: str
    format: str | None = None
    read_option: Mapping[str, str] = field(default_factory=dict)

    def roots(self, context: SparkContext) -> list[HadoopPath]:
        roots = HadoopPath(context, self.input).matches()
        if not roots:
            raise InputError(f"No file matches {HadoopPath(context, self.input)}. Check the path.")
        return roots


def open_table(context: SparkContext, source: Source, needs_spark_writer: bool = False) -> Table:
    roots = source.roots(context)
    files = [file for root in roots for file in _data_files(root)]
    if not files:
        raise InputError(f"{source.input} has no rows: it holds no data file. Check the path.")
    file_format = source.format or _format_of(files[0])
    if file_format == "csv":
        from kcenter_spark.tables.csv import CsvTable

        return CsvTable(SparkSession(context), files, source.read_option)
    is_plain = not source.read_option and all(file.local for file in files)
    if file_format == "parquet" and is_plain and not needs_spark_writer:
        from kcenter_spark.tables.parquet import ParquetTable

        return ParquetTable(context, [str(file.local) for file in files])
    from kcenter_spark.tables.frame import FrameTable

    reader = SparkSession(context).read.format(file_format).options(**source.read_option)
    return FrameTable(reader.load([root.literal_glob for root in roots]))


def _data_files(path: HadoopPath) -> list[HadoopPath]:
    if not path.is_folder():
        return [path] if path.size() else []
    return [file for child in path.children() if not child.name.startswith(("_", ".")) for file in _data_files(child)]


def _format_of(file: HadoopPath) -> str:
    endings = file.name.lower().split(".")[1:]
    return next((FORMATS[ending] for ending in reversed(endings) if ending in FORMATS), "parquet")
