"""What a job tells its user. Under the command it travels as marked lines among Spark's log."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

MARK = "@kcenter-spark "
UNDER_COMMAND = "KCENTER_SPARK_EVENTS"

Listener = Callable[[str, Any], None]
"""Called with an event's kind (`started`, `round`, `say` or `error`) and its content."""


def print_plainly(kind: str, content: Any) -> None:
    if kind == "round":
        print(f"round: {content}", flush=True)
    elif kind == "say":
        print(content, flush=True)
    elif kind == "error":
        print(f"Error: {content}", file=sys.stderr, flush=True)


def job_listener(quiet: bool) -> Listener:
    deliver = _send if os.environ.get(UNDER_COMMAND) else print_plainly
    return lambda kind, content: None if quiet and kind in ("round", "say") else deliver(kind, content)


def receive(line: str) -> tuple[str, Any] | None:
    _, mark, payload = line.partition(MARK)
    try:
        return tuple(json.loads(payload)) if mark else None
    except ValueError:
        return None


def _send(kind: str, content: Any) -> None:
    sys.stdout.write(MARK + json.dumps([kind, content]) + "\n")
    sys.stdout.flush()
