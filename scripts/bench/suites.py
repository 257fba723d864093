"""The cases. A suite yields (case, contestant, how to run it), with ours first in each case."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from scripts.bench import inputs
from scripts.bench.measure import Entry, Figures, ours, peer
from scripts.bench.quality import QUALITY_SUITES

MIXTURES = {"10M x 8": (10_000_000, 8), "1M x 128": (1_000_000, 128)}


def on(
    source: Callable[[], Path], run: Callable[..., Figures], name: str, *options: object, **settings: float
) -> Callable[[], Figures]:
    """The input is made only if the case is run."""
    return lambda: run(name, source(), *options, **settings)


def kcenter(_: Path | None) -> Iterator[Entry]:
    for name, shape in MIXTURES.items():
        source = partial(inputs.mixture, *shape)
        for k in (100, 1000):
            yield f"{name}, k={k}", "kcenter", on(source, ours, "kcenter", "-k", k, "--effort", "none")
            yield f"{name}, k={k}", "two-round", on(source, peer, "two_round", "-k", k)


def kmeans(_: Path | None) -> Iterator[Entry]:
    cases = [(name, partial(inputs.mixture, *shape), k) for name, shape in MIXTURES.items() for k in (100, 1000)]
    for name, source, k in [("Fashion-MNIST", inputs.fashion_mnist, 100), *cases]:
        case = f"{name}, k={k}"
        yield case, "kmeans", on(source, ours, "kmeans", "-k", k)
        for solver in ("row", "block"):
            # The two solvers give the same cost, so at the largest k one of them need only be shown to be slow.
            limit = 150 if (solver, k) == ("block", 1000) else 1800
            yield case, f"mllib-{solver}", on(source, peer, "mllib_kmeans", "-k", k, "--variant", solver, limit=limit)
        for library in ("scikit-learn", "faiss"):
            yield case, library, on(source, peer, "local_kmeans", "-k", k, "--variant", library, on_spark=False)


SUITES = {suite.__name__: suite for suite in (kcenter, kmeans, *QUALITY_SUITES)}
