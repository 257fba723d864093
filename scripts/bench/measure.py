"""Whole-process time and memory of one job or peer."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from kcenter_spark.cli import settings, submit
from scripts.bench.inputs import ROOT

Figures = dict[str, float]
Entry = tuple[str, str, Callable[[], Figures]]
"""A case, a contestant, and how to run it."""


def on(
    source: Callable[[], Path], run: Callable[..., Figures], name: str, *options: object, **settings: float
) -> Callable[[], Figures]:
    """The input is made only if the case is run."""
    return lambda: run(name, source(), *options, **settings)


def ours(job: str, source: Path, *options: object) -> Figures:
    output = Path(tempfile.mkdtemp(prefix="kcenter-bench-"), "out")
    try:
        figures, _ = _timed([sys.executable, "-m", "kcenter_spark", job, source, *options, "-o", output, "--quiet"])
        summary = json.loads((output / "summary.json").read_text())
    finally:
        shutil.rmtree(output.parent)
    figures |= {key: summary[key] for key in ("k", "radius", "lower_bound", "cost") if summary[key] is not None}
    return figures | {key: sum(each[key] for each in summary["rounds"]) for key in ("passes", "rows_collected")}


def peer(name: str, source: Path, *options: object, on_spark: bool = True, limit: float = 1800) -> Figures:
    """A Spark peer gets the very settings that the command gives our jobs. It is stopped after `limit` seconds."""
    home = submit.spark_home()
    conf = [word for pair in settings.defaults_for("local[*]", {}).items() for word in ("--conf", "=".join(pair))]
    runner = [home / "bin" / "spark-submit", "--master", "local[*]", *conf] if on_spark else [sys.executable]
    figures, output = _timed(
        [*runner, ROOT / "scripts/bench/peers" / f"{name}.py", source, *options], limit, SPARK_HOME=str(home)
    )
    if "stopped" in figures:
        return figures
    return figures | json.loads(output.rpartition("RESULT ")[2].splitlines()[0])


def _timed(command: Sequence[object], limit: float = math.inf, **variables: str) -> tuple[Figures, str]:
    environment = (
        os.environ
        | variables
        | {"PYSPARK_PYTHON": sys.executable, "PYTHONPATH": str(ROOT), "SPARK_LOCAL_IP": "127.0.0.1"}
    )
    with tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), env=environment, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            peak = max(peak, _driver_memory(process))
            if time.perf_counter() - start > limit:
                _stop(process)
                return {"seconds": limit, "stopped": 1}, ""
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{output[-3000:]}")
    return {"seconds": seconds, "driver_mb": peak / 2**20}, output


def _stop(root: psutil.Process) -> None:
    family = [root, *root.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            process.terminate()
    psutil.wait_procs(family, timeout=20)


def _driver_memory(root: psutil.Process) -> int:
    """The largest resident size of a Python process that is not one of Spark's workers."""
    sizes = [0]
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            words = process.cmdline()
            if words and "python" in words[0] and not any("daemon" in word for word in words[1:3]):
                sizes.append(process.memory_info().rss)
    return max(sizes)
