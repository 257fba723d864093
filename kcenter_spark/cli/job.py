"""The frame of each program under jobs/: options in, a Spark application, an exit status out."""

import gc
import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from kcenter_spark.cli import events, settings
from kcenter_spark.cli.commands import COMMANDS, Request
from kcenter_spark.errors import KCenterError
from kcenter_spark.quick_start import prefer_compiled_pyspark

if TYPE_CHECKING:
    from pyspark import SparkContext

    from kcenter_spark.cli.run import Run as Run


def main(name: str, program: Callable[["Run"], None]) -> None:
    """`program` imports its driver itself, so that the imports overlap with Spark's start."""

    def start(**typed: Any) -> None:
        listener = events.job_listener(typed["quiet"])
        listener("started", os.getpid())
        try:
            request = Request(name, typed)
            with _application() as context:
                from kcenter_spark.cli.run import Run

                program(Run(request, context, listener))
        except KCenterError as error:
            listener("error", str(error))
            sys.exit(error.exit_status)

    command = COMMANDS[name]
    click.Command(name, params=list(command.params), help=command.help, callback=start).main(prog_name=f"{name}.py")


@contextmanager
def _application() -> Iterator["SparkContext"]:
    prefer_compiled_pyspark()
    from pyspark import SparkConf, SparkContext

    SparkContext._ensure_initialized()
    conf = SparkConf()
    master = conf.get("spark.master") or "local[*]"
    if settings.is_local(master):
        # What the command would have passed, for a job that was submitted by hand.
        conf.setAll(list(settings.defaults_for(master, dict(conf.getAll())).items()))
        conf.setIfMissing("spark.python.daemon.module", "kcenter_spark.quick_start")
        os.environ["PYSPARK_PYTHON"] = sys.executable
    # Python has nothing else to do while the JVM starts.
    imports = threading.Thread(target=importlib.import_module, args=["kcenter_spark.cli.run"])
    imports.start()
    context = SparkContext(conf=conf)
    try:
        imports.join()
        gc.freeze()
        yield context
    finally:
        # `context.stop()` would also wait up to a second for a thread that ends with the process anyway.
        context._jsc.stop()
