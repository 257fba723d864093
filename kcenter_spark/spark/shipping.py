"""Getting this package to the executors."""

import tempfile
import zipfile
from importlib import resources
from typing import Any

from pyspark import SparkContext


def is_single_machine(context: SparkContext) -> bool:
    return context.master == "local" or context.master.startswith("local[")


def ship_package(context: SparkContext) -> None:
    if "kcenter_spark.zip" in context._python_includes:
        return
    # Spark serves the file for as long as the application lives, and removes this folder after.
    path = f"{tempfile.mkdtemp(dir=context._temp_dir)}/kcenter_spark.zip"
    write_package(path)
    context.addPyFile(path)


def write_package(path: str) -> None:
    def add(folder: Any, prefix: str) -> None:
        for entry in folder.iterdir():
            if entry.name.endswith(".py"):
                archive.writestr(prefix + entry.name, entry.read_bytes())
            elif entry.is_dir() and entry.joinpath("__init__.py").is_file():
                add(entry, f"{prefix}{entry.name}/")

    with zipfile.ZipFile(path, "w") as archive:
        add(resources.files("kcenter_spark"), "kcenter_spark/")
