"""This package as a zip, which Spark can put on any executor's path."""

import io
import zipfile
from importlib import resources
from typing import Any

NAME = "kcenter_spark.zip"


def package_zip() -> bytes:
    """The same sources give the same bytes."""

    def add(folder: Any, prefix: str) -> None:
        for entry in sorted(folder.iterdir(), key=lambda each: each.name):
            if entry.name.endswith((".py", ".html")):
                archive.writestr(zipfile.ZipInfo(prefix + entry.name), entry.read_bytes())
            elif entry.is_dir() and entry.joinpath("__init__.py").is_file():
                add(entry, f"{prefix}{entry.name}/")

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        add(resources.files("kcenter_spark"), "kcenter_spark/")
    return buffer.getvalue()
