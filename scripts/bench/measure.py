"""Whole-process time and memory of one job or peer."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from kcenter_spark.cli.launcher import settings, submit
from scripts.bench.inputs import ROOT
from scripts.bench.peers.common import of_summary

WORKERS = ("pyspark.daemon", "worker_daemon")

Figures = dict[str, float]
Entry = tuple[str, str, Callable[[], Figures]]
"""A case, a contestant, and how to run it."""


class OneMachine:
    """Where a contestant runs."""

    master = "local[*]"

    def address(self, source: Path) -> str:
        """In the page cache, so that whoever runs first does not pay for the disk."""
        for file in source.iterdir() if source.is_dir() else [source]:
            with file.open("rb") as content:
                while content.read(1 << 20):
                    pass
        return str(source)


ONE_MACHINE = OneMachine()


@dataclass(frozen=True)
class Job:
    """One of our commands. Its input is made only if it is run."""

    name: str
    source: Callable[[], Path]
    options: Sequence[object] = ()
    place: OneMachine = ONE_MACHINE
    conf: Mapping[str, str] = field(default_factory=dict)
    is_verified: bool = False
    is_bare: bool = False
    """Through spark-submit, without the command and the settings that it adds."""

    def __call__(self, variables: Mapping[str, str] = {}) -> Figures:
        with tempfile.TemporaryDirectory(prefix="kcenter-bench-") as folder:
            words = (self.name, self.place.address(self.source()), *self.options, "-o", f"{folder}/out", "--quiet")
            spark = ("--master", self.place.master, *_as_words(self.conf))
            if self.is_bare:
                program = (submit.spark_home() / "bin/spark-submit", *spark, ROOT / f"jobs/{self.name}.py")
                figures, _ = _timed([*program, *words[1:]], math.inf, SPARK_HOME=str(submit.spark_home()))
            else:
                figures = command(*words, *spark, variables=variables)
            if self.is_verified:
                figures["verify_seconds"] = command("verify", words[1], "--model", f"{folder}/out")["seconds"]
            return figures | of_summary(json.loads(Path(folder, "out/summary.json").read_text()))


@dataclass(frozen=True)
class Peer:
    """A program under peers/. On Spark it gets the very settings that the command gives our jobs."""

    name: str
    source: Callable[[], Path]
    options: Sequence[object] = ()
    on_spark: bool = True
    limit: float = 1800
    """Seconds after which it is stopped."""
    place: OneMachine = ONE_MACHINE
    conf: Mapping[str, str] = field(default_factory=dict)

    variables: Mapping[str, str] = field(default_factory=dict)
    python: str = sys.executable

    def __call__(self) -> Figures:
        home, master = submit.spark_home(), self.place.master
        conf = _as_words({**settings.defaults_for(master, {}), **self.conf})
        runner = [home / "bin" / "spark-submit", "--master", master, *conf] if self.on_spark else [self.python]
        program = ROOT / "scripts/bench/peers" / f"{self.name}.py"
        words = [*runner, program, self.place.address(self.source()), *self.options]
        figures, output = _timed(words, self.limit, 0, SPARK_HOME=str(home), **self.variables)
        return (
            figures if "stopped" in figures else figures | json.loads(output.rpartition("RESULT ")[2].splitlines()[0])
        )


def command(*words: object, status: int = 0, variables: Mapping[str, str] = {}) -> Figures:
    return _timed([sys.executable, "-m", "kcenter_spark", *words], math.inf, status, **variables)[0]


def _as_words(conf: Mapping[str, str]) -> list[str]:
    return [word for pair in conf.items() for word in ("--conf", "=".join(pair))]


def _timed(words: Sequence[object], limit: float, status: int = 0, /, **variables: str) -> tuple[Figures, str]:
    environment = (
        os.environ
        | variables
        | {"PYSPARK_PYTHON": sys.executable, "PYTHONPATH": str(ROOT), "SPARK_LOCAL_IP": "127.0.0.1"}
    )
    with tempfile.TemporaryFile("w+") as log:
        start, driver, total = time.perf_counter(), 0, 0
        process = psutil.Popen(list(map(str, words)), env=environment, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            driver, total = map(max, (driver, total), _memory(process), strict=True)
            if time.perf_counter() - start > limit:
                _stop(process)
                return {"seconds": limit, "stopped": 1}, ""
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if process.returncode != status:
        raise RuntimeError(f"{words} failed:\n{output[-3000:]}")
    return {"seconds": seconds, "driver_mb": driver >> 20, "total_mb": total >> 20}, output


def _stop(root: psutil.Process) -> None:
    family = [root, *root.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            process.terminate()
    psutil.wait_procs(family, timeout=20)


def _memory(root: psutil.Process) -> tuple[int, int]:
    """The resident size of the driver's Python, and that of all the processes less the files that they map."""
    driver = total = 0
    family = []
    with suppress(psutil.Error):
        family = [root, *root.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            words, memory = process.cmdline(), process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
            if words and "python" in words[0] and not any(name in " ".join(words[1:3]) for name in WORKERS):
                driver = max(driver, memory.rss)
    return driver, total
