"""The files of a result folder. Loading reads JSON and Parquet, and runs nothing."""

import json
from dataclasses import asdict, fields
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from kcenter_spark.errors import InputError
from kcenter_spark.options import BIT_METRICS
from kcenter_spark.results.result import FORMAT_VERSION, Result, Summary, stored_features
from kcenter_spark.tables import arrow, csv_output
from kcenter_spark.tables.hadoop import HadoopPath
from kcenter_spark.tables.table import CsvStyle

SUMMARY = "summary.json"
HIDDEN_SUMMARY = "_summary.json"
"""For a folder that is itself a table: Parquet readers pass over names like this one."""
CENTERS = "centers.parquet"
CENTERS_CSV = "centers.csv"
REPORT = "report.html"
CERTIFICATE = "certificate.parquet"
ASSIGNMENTS = "assignments"

NEEDED_COLUMNS = {CENTERS: ("center", "features", "size", "radius"), CERTIFICATE: ("features", "weight", "count")}


def save(result: Result, folder: HadoopPath, summary_name: str = SUMMARY, csv_style: CsvStyle | None = None) -> None:
    if csv_style and result.centers is not None:
        table = _with_own_columns(result.centers, result.summary)
        csv_output.write_file(
            folder / CENTERS_CSV,
            table.column_names,
            list(csv_output.as_text(table.to_batches(), csv_style)),
            csv_style,
        )
    for name, table in ((CENTERS, result.centers), (CERTIFICATE, result.certificate)):
        if table is not None:
            (folder / name).put(partial(pq.write_table, table, use_dictionary=False))
    text = json.dumps(asdict(result.summary), indent=2, allow_nan=False) + "\n"
    (folder / summary_name).put(lambda path: path.write_text(text, "utf-8"))


def load(folder: HadoopPath) -> Result:
    if not (folder / SUMMARY).exists():
        raise InputError(
            f"{folder} is not a result folder: it has no {SUMMARY}. Give the folder that a job wrote with -o."
        )
    try:
        stored = (folder / SUMMARY).get(lambda path: json.loads(path.read_bytes()))
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {stored['format_version']}. Upgrade kcenter-spark to read it."
            )
        summary = Summary(**{field.name: stored[field.name] for field in fields(Summary) if field.name in stored})
        return Result(summary, _table(folder / CENTERS), _table(folder / CERTIFICATE))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, OSError, pa.ArrowException) as error:
        raise InputError(f"The result in {folder} is damaged ({error!r}). Run the job again.") from None


def has_centers(folder: HadoopPath) -> bool:
    return folder.is_folder() and (folder / SUMMARY).exists() and (folder / CENTERS).exists()


def is_result(folder: HadoopPath) -> bool:
    for file in (folder / SUMMARY, folder / HIDDEN_SUMMARY):
        if file.exists() and not file.is_folder():
            try:
                return {"format_version", "job", "rounds"} <= set(file.get(lambda path: json.loads(path.read_bytes())))
            except (ValueError, TypeError):
                return False
    return False


def _with_own_columns(centers: pa.Table, summary: Summary) -> pa.Table:
    """A spreadsheet wants a cell for each coordinate, under the input's names."""
    if len(summary.features) > 1 and summary.metric not in BIT_METRICS:
        for name, values in zip(summary.features, stored_features(centers, summary.d).T, strict=True):
            if name not in centers.column_names:
                centers = centers.append_column(name, arrow.from_numpy(values))
        return centers.drop_columns("features")
    return centers


def _table(file: HadoopPath) -> pa.Table | None:
    if not file.exists():
        return None
    table = file.get(lambda path: pq.ParquetFile(path).read())
    if missing := [name for name in NEEDED_COLUMNS[file.name] if name not in table.column_names]:
        raise ValueError(f"{file.name} lacks the column {missing[0]}")
    return table
