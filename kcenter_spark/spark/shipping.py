"""Getting this package and a user's metric to the executors, and their errors back."""

import re
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from typing import Any

from pyspark import SparkContext, cloudpickle

from kcenter_spark.errors import InputError


def is_single_machine(context: SparkContext) -> bool:
    return context.master == "local" or context.master.startswith("local[")


def ship_package(context: SparkContext, metric: object = None) -> None:
    ship_metric(metric)
    if "kcenter_spark.zip" in context._python_includes:
        return
    # Spark serves the file for as long as the application lives, and removes this folder after.
    path = f"{tempfile.mkdtemp(dir=context._temp_dir)}/kcenter_spark.zip"
    write_package(path)
    context.addPyFile(path)


def ship_metric(metric: object) -> None:
    """A function from a user's own file travels with the tasks, since executors cannot import that file."""
    module = sys.modules.get(getattr(getattr(metric, "function", None), "__module__", ""))
    file = getattr(module, "__file__", None)
    if file and "-packages" not in file and not file.startswith(sysconfig.get_path("stdlib")):
        cloudpickle.register_pickle_by_value(module)


@contextmanager
def input_errors_unwrapped() -> Iterator[None]:
    """An InputError in a task reaches the driver as text inside Spark's own error."""
    try:
        yield
    except Exception as error:
        if found := re.search(r"^kcenter_spark\.errors\.InputError: (.*)", str(error), re.MULTILINE):
            raise InputError(found[1]) from None
        raise


def write_package(path: str) -> None:
    def add(folder: Any, prefix: str) -> None:
        for entry in folder.iterdir():
            if entry.name.endswith(".py"):
                archive.writestr(prefix + entry.name, entry.read_bytes())
            elif entry.is_dir() and entry.joinpath("__init__.py").is_file():
                add(entry, f"{prefix}{entry.name}/")

    with zipfile.ZipFile(path, "w") as archive:
        add(resources.files("kcenter_spark"), "kcenter_spark/")
