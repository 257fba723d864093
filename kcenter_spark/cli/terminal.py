"""One live line on a terminal: the round, its tasks and the time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from kcenter_spark.cli import events


@contextmanager
def live_listener() -> Iterator[events.Listener]:
    name, tasks = TextColumn("{task.description:<26}", markup=False), TextColumn("{task.fields[tasks]}")
    with Progress(
        SpinnerColumn(), name, BarColumn(24), TimeElapsedColumn(), tasks, transient=True, refresh_per_second=5
    ) as line:
        job = line.add_task("starting", total=1, tasks="")

        def listen(kind: str, content: Any) -> None:
            if kind == "round":
                line.update(job, description=content, completed=0, tasks="")
            elif kind == "progress":
                # Short of the whole, at which the clock would stop.
                line.update(
                    job, completed=0.999 * content[0] / content[1], tasks=f"{content[0]:,} of {content[1]:,} tasks"
                )
            elif kind in ("say", "error"):
                line.stop()
                events.print_plainly(kind, content)

        yield listen
