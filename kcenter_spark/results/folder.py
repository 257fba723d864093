"""The files of a result folder. Loading reads JSON and Parquet, and runs nothing."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from kcenter_spark.errors import InputError
from kcenter_spark.results.result import FORMAT_VERSION, Result, Summary
from kcenter_spark.tables.hadoop import HadoopPath

Content = TypeVar("Content")

SUMMARY = "summary.json"
HIDDEN_SUMMARY = "_summary.json"
"""For a folder that is itself a table: Parquet readers pass over names like this one."""
CENTERS = "centers.parquet"
CERTIFICATE = "certificate.parquet"
ASSIGNMENTS = "assignments"

NEEDED_COLUMNS = {CENTERS: ("center", "features", "size", "radius"), CERTIFICATE: ("features", "weight", "count")}


def save(result: Result, folder: HadoopPath, summary_name: str = SUMMARY) -> None:
    for name, table in ((CENTERS, result.centers), (CERTIFICATE, result.certificate)):
        if table is not None:
            put(folder / name, lambda path, table=table: pq.write_table(table, path, use_dictionary=False))  # type: ignore[misc]
    text = json.dumps(asdict(result.summary), indent=2, allow_nan=False) + "\n"
    put(folder / summary_name, lambda path: path.write_text(text, "utf-8"))


def load(folder: HadoopPath) -> Result:
    if not (folder / SUMMARY).exists():
        raise InputError(
            f"{folder} is not a result folder: it has no {SUMMARY}. Give the folder that a job wrote with -o."
        )
    try:
        stored = _get(folder / SUMMARY, lambda path: json.loads(path.read_bytes()))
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
                return {"format_version", "job", "rounds"} <= set(
                    _get(file, lambda path: json.loads(path.read_bytes()))
                )
            except (ValueError, TypeError):
                return False
    return False


def put(target: HadoopPath, write: Callable[[Path], object]) -> None:
    # By way of a local file, since py4j moves bytes very slowly.
    with tempfile.TemporaryDirectory(dir=target.context._temp_dir) as scratch:
        write(Path(scratch, "file"))
        target.upload(f"{scratch}/file")


def _get(source: HadoopPath, read: Callable[[Path], Content]) -> Content:
    with tempfile.TemporaryDirectory(dir=source.context._temp_dir) as scratch:
        source.download(f"{scratch}/file")
        return read(Path(scratch, "file"))


def _table(file: HadoopPath) -> pa.Table | None:
    if not file.exists():
        return None
    table = _get(file, lambda path: pq.ParquetFile(path).read())
    if missing := [name for name in NEEDED_COLUMNS[file.name] if name not in table.column_names]:
        raise ValueError(f"{file.name} lacks the column {missing[0]}")
    return table
