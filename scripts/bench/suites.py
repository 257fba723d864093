"""The cases. A suite yields (case, contestant, how to run it), with ours first in each case."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from scripts.bench import inputs
from scripts.bench.measure import Figures, ours, peer

Entry = tuple[str, str, Callable[[], Figures]]
MIXTURES = {"10M x 8": (10_000_000, 8), "1M x 128": (1_000_000, 128)}


def on(source: Callable[[], Path], run: Callable[..., Figures], name: str, *options: object, **settings: bool) -> Callable[[], Figures]:
    """The input is made only if the case is run."""
    return lambda: run(name, source(), *options, **settings)


def kcenter(_: Path | None) -> Iterator[Entry]:
    for name, shape in MIXTURES.items():
        source = partial(inputs.mixture, *shape)
        for k in (100, 1000):
            yield f"{name}, k={k}", "kcenter", on(source, ours, "kcenter", "-k", k, "--effort", "none")
            yield f"{name}, k={k}", "two-round", on(source, peer, "two_round", "-k", k)


SUITES = {suite.__name__: suite for suite in (kcenter,)}
