"""The frame of each program under jobs/: options in, a Spark application, an exit status out."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from kcenter_spark.cli import events, settings
from kcenter_spark.cli.commands import COMMANDS, Request
from kcenter_spark.errors import KCenterError

if TYPE_CHECKING:
    from pyspark import SparkContext

    from kcenter_spark.cli.run import Run


def main(name: str, program: Callable[["Run"], None]) -> None:
    def start(**typed: Any) -> None:
        listener = events.job_listener(typed["quiet"])
        listener("started", os.getpid())
        try:
            request = Request(name, typed)
            with _context() as context:
                from kcenter_spark.cli.run import Run

                program(Run(request, context, listener))
        except KCenterError as error:
            listener("error", str(error))
            sys.exit(error.exit_status)

    command = COMMANDS[name]
    click.Command(name, params=list(command.params), help=command.help, callback=start).main(prog_name=f"{name}.py")


def _context() -> "SparkContext":
    from pyspark import SparkConf, SparkContext

    SparkContext._ensure_initialized()
    conf = SparkConf()
    master = conf.get("spark.master") or "local[*]"
    if settings.is_local(master):
        # What the command would have passed, for a job that was submitted by hand.
        conf.setAll(list(settings.defaults_for(master, dict(conf.getAll())).items()))
        os.environ["PYSPARK_PYTHON"] = sys.executable
    return SparkContext(conf=conf)
