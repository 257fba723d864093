"""Real Spark and Hadoop daemons on 127.0.0.1, with no usable HOME and no way to import this package."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from kcenter_spark.cli import submit

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
COMMAND = Path(sys.executable).with_name("kcenter-spark")
EXECUTOR_PYTHON = TOOLS / "executor/bin/python"
BARE_PYTHON = Path(sys.executable).resolve()
SPARK_HOME = submit.spark_home()
JAVA = (
    Path(os.environ["JAVA_HOME"], "bin/java")
    if "JAVA_HOME" in os.environ
    else Path(subprocess.getoutput("command -v java")).resolve()
)
ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "HOME": "/dev/null",
    "JAVA_HOME": str(JAVA.parents[1]),
    "SPARK_HOME": str(SPARK_HOME),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_SCALA_VERSION": "2.13",
} | {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return outcome


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def daemon(words, log, ready, **variables):
    with log.open("w") as out:
        process = psutil.Popen(
            list(map(str, words)),
            env=ENVIRONMENT | variables,
            cwd=log.parent,
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=out,
        )
    try:
        wait_for(lambda: ready in log.read_text() or process.poll() is not None, log.name)
        assert process.poll() is None, log.read_text()[-3000:]
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            psutil.wait_procs(family, timeout=5)


def descendants(parents, marked):
    """Processes below these whose command line holds the given text."""
    found = []
    for child in (child for parent in parents for child in parent.children(recursive=True)):
        with suppress(psutil.Error):
            found += [child] if marked in " ".join(child.cmdline()) else []
    return found


def start(*words, **variables):
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"} | variables
    return subprocess.Popen(
        list(map(str, [COMMAND, *words])), env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def run(*words, status=0, **variables):
    process = start(*words, **variables)
    said, errors = process.communicate(timeout=900)
    assert process.returncode == status, said + errors
    return said + errors
