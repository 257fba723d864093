"""Running spark-submit: events to the user, the rest to a log, and nothing left behind."""

import os
import selectors
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from kcenter_spark.cli import events
from kcenter_spark.cli.submit import Submission
from kcenter_spark.cli.yarn import APPLICATION_ID

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
CAUSE_MARKS = ("Error: ", "Exception: ")


def launch(submission: Submission, listener: events.Listener, is_live: bool = False) -> int:
    """The exit status to end with."""
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", prefix="kcenter-spark-", suffix=".log", delete=False
    ) as log:
        run = _Run(submission, listener, log, is_live)
        run.follow()
    status = run.process.returncode if run.status is None else run.status
    if run.stopped_by and status:
        listener("error", "Stopped before the job had finished.")
        status = 128 + run.stopped_by
    elif status and run.status is None:
        driver_log = f", and the driver's in `yarn logs -applicationId {run.application}`" if run.application else ""
        listener("error", f"The job failed. {run.cause}\nSpark's log is in {log.name}{driver_log}")
        return 1
    os.remove(log.name)
    return int(status)


class _Run:
    def __init__(self, submission: Submission, listener: events.Listener, log: IO[str], is_live: bool) -> None:
        self._submission, self._listener, self._log = submission, listener, log
        self._driver_pid: int | None = None
        self.stopped_by = 0
        self.status: int | None = None
        self.application: str | None = None
        self.cause = ""
        environment = os.environ | submission.environment | {events.UNDER_COMMAND: "live" if is_live else "plain"}
        self.process = subprocess.Popen(
            submission.arguments,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def follow(self) -> None:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._stop)
        try:
            for line in self._lines():
                self._handle(line)
        finally:
            self.process.terminate()
            self.process.wait()
            if self.process.returncode and self._driver_pid and self.status is None:
                with suppress(ProcessLookupError):  # It outlives a JVM that is stopped.
                    os.kill(self._driver_pid, signal.SIGKILL)
        if (remote := self._submission.remote_driver) and self.stopped_by:
            if not remote.stop(self.application):
                self._listener(
                    "error", f"The job may still run. End it with `yarn application -kill {self.application}`."
                )
        elif remote and self.application:
            for line in remote.last_words():
                self._handle(line)

    def _stop(self, number: int, _: Any) -> None:
        # On SIGTERM the JVM's hooks end the application and remove its folders and our draft.
        self.process.send_signal(signal.SIGKILL if self.stopped_by else signal.SIGTERM)
        self.stopped_by = number

    def _lines(self) -> Iterator[str]:
        """From both pipes, which are kept apart so that a log line cannot cut an event in two."""
        with selectors.DefaultSelector() as selector:
            for pipe in (self.process.stdout, self.process.stderr):
                assert pipe is not None
                selector.register(pipe, selectors.EVENT_READ, bytearray())
            while selector.get_map() and ((ready := selector.select(0.05)) or self.process.poll() is None):
                for key, _ in ready:
                    chunk = os.read(key.fd, 1 << 16)
                    *lines, rest = (key.data + (chunk or b"\n")).split(b"\n")
                    key.data[:] = rest
                    yield from (line.decode(errors="replace") for line in lines if line)
                    if not chunk:
                        selector.unregister(key.fileobj)
        self.process.wait()

    def _handle(self, line: str) -> None:
        event = events.receive(line)
        if event is None:
            line = self._submission.redact(line)
            self._log.write(line + "\n")
            if self._submission.remote_driver and not self.application and (found := APPLICATION_ID.search(line)):
                self.application = found[0]
                self._listener("round", f"running on YARN as {found[0]}")
            if any(mark in line for mark in CAUSE_MARKS) and not line.startswith(("\t", " ")):
                self.cause = line.strip()[:500]
        elif event[0] == "started":
            self._driver_pid = event[1]
        elif event[0] == "status":
            self.status = event[1]
        else:
            self._listener(event[0], self._submission.redact(event[1]) if event[0] == "error" else event[1])
