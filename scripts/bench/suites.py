"""The cases. A suite yields (case, contestant, how to run it), with ours first in each case."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from scripts.bench import inputs
from scripts.bench.measure import Figures, ours, peer

Entry = tuple[str, str, Callable[[], Figures]]
MIXTURES = {"10M x 8": (10_000_000, 8), "1M x 128": (1_000_000, 128)}


def on(
    source: Callable[[], Path], run: Callable[..., Figures], name: str, *options: object, **settings: bool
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
            yield case, f"mllib-{solver}", on(source, peer, "mllib_kmeans", "-k", k, "--variant", solver)
        for library in ("scikit-learn", "faiss"):
            yield case, library, on(source, peer, "local_kmeans", "-k", k, "--variant", library, on_spark=False)


SUITES = {suite.__name__: suite for suite in (kcenter, kmeans)}
