"""The local engine in a warm process, beside the best libraries for one machine, on the same cores."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kcenter_spark import FarthestFirst, LshKMeans
from kcenter_spark.metrics import Euclidean, Metric
from kcenter_spark.metrics.manhattan import Manhattan
from kcenter_spark.search import CenterIndex, scan
from scripts.bench import inputs, shapes
from scripts.bench.measure import Entry, Figures, Peer
from scripts.bench.peers import common

SUPERKMEANS = str(inputs.ROOT / ".tools/superkmeans/bin/python")
BLOCKS_PER_TASK = 4
NUMPY_PICKS = 200  # Each of its picks takes the same time, so the rest are extrapolated.


def fitted(estimator: Any, source: Callable[[], Path]) -> Figures:
    points = common.read_all(str(source()))
    estimator.copy({estimator.k: min(1000, estimator.getK())}).fit(points[:45_000:3])
    start = time.perf_counter()
    summary = estimator.fit(points).result.summary
    return {"seconds": time.perf_counter() - start} | common.of_summary(vars(summary))


def _peak(estimator: Any, source: Callable[[], Path]) -> Figures:
    """Python's and NumPy's allocations, beyond the input. Tracing them is slow, so this run is not timed."""
    points = common.read_all(str(source()))
    tracemalloc.start()
    estimator.fit(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"input_mb": points.nbytes >> 20, "peak_mb": peak >> 20}


def _numpy(k: int, metric: str, source: Callable[[], Path]) -> Figures:
    points = common.read_all(str(source()))
    points = points / np.linalg.norm(points, axis=1)[:, None] if metric == "cosine" else points
    picks, start = k if len(points) < 10**5 else min(k, NUMPY_PICKS), time.perf_counter()
    common.farthest_first(points, picks)
    return {"seconds": (time.perf_counter() - start) * k / picks}


def _fpsample(k: int, source: Callable[[], Path]) -> Figures:
    import fpsample

    points, start = common.read_all(str(source())), time.perf_counter()
    fpsample.bucket_fps_kdline_sampling(points, k, h=9)
    return {"seconds": time.perf_counter() - start}


def select_in_memory(_: Path | None) -> Iterator[Entry]:
    wide = partial(inputs.mixture, 10**6, 384, 1000)
    for name, source, k in (
        ("definitions", partial(inputs.sentence_embeddings, 30_000), 3000),
        ("1M x 384", wide, 200),
        ("1M x 384", wide, 10_000),
    ):
        case, ours = f"{name}, cosine, k={k}", FarthestFirst(k=k, distanceMeasure="cosine")
        yield case, "FarthestFirst", partial(fitted, ours, source)
        yield case, "numpy", partial(_numpy, k, "cosine", source)
        yield case, "memory", partial(_peak, ours, source)
    narrow = partial(inputs.mixture, 5 * 10**6, 3)
    yield "5M x 3, k=100000", "FarthestFirst", partial(fitted, FarthestFirst(k=100_000), narrow)
    yield "5M x 3, k=100000", "fpsample", partial(_fpsample, 100_000, narrow)


def kmeans_in_memory(_: Path | None) -> Iterator[Entry]:
    """Cost against time: each contestant with several limits on its iterations."""
    sources: dict[str, Callable[[], Path]] = {
        "Fashion-MNIST": inputs.fashion_mnist,
        "definitions": partial(inputs.sentence_embeddings, 30_000),
    }
    for name, source in sources.items():
        for k, libraries in ((1000, ("superkmeans", "faiss")), (100, ("scikit-learn", "superkmeans"))):
            for passes in (20, 1):
                yield f"{name}, k={k}", f"ours, {passes}", partial(fitted, LshKMeans(k=k, maxIter=passes), source)
            for variant in (f"{library},{passes}" for library in libraries for passes in (20, 5)):
                python = {"python": SUPERKMEANS} if variant.startswith("superkmeans") else dict[str, Any]()
                yield (
                    f"{name}, k={k}",
                    variant,
                    Peer("local_kmeans", source, ("-k", k, "--variant", variant), False, **python),
                )
    for k in (16_000, 50_000):
        yield (
            "60,000 x 2",
            f"ours, k={k}",
            partial(fitted, LshKMeans(k=k), partial(shapes.shaped, "uniform", 60_000, 2)),
        )
    yield "10M x 32, k=1000", "ours", partial(fitted, LshKMeans(k=1000), partial(shapes.shaped, "uniform", 10**7, 32))


def pruning(_: Path | None) -> Iterator[Entry]:
    """The nearest-center search of one task, where some kind of pruning cannot help, against none at all."""

    def run(metric: Metric, make: Callable[[np.random.Generator], np.ndarray]) -> Figures:
        centers, block = np.split(make(np.random.default_rng(0)), [1000])

        def pruned() -> object:
            index = CenterIndex(metric, centers)
            return [index.nearest(block) for _ in range(BLOCKS_PER_TASK)]

        def plain() -> object:
            return [scan.nearest_by_screen(metric, block, centers) for _ in range(BLOCKS_PER_TASK)]

        with threadpool_limits(1):
            times = np.min([[timeit(each, number=1) for each in (pruned, plain)] for _ in range(5)], axis=0)
        return {"seconds": times[0], "pruned/plain": times[0] / times[1]}

    def apart(random: np.random.Generator, d: int) -> np.ndarray:
        """Each row is so far out along one axis that bytes tell nothing about the others."""
        return random.normal(size=(21_000, d)) + 1e2 * np.eye(d)[0] * random.choice([-1, 1], (21_000, 1))

    cases: dict[str, tuple[Metric, Callable[[np.random.Generator], np.ndarray]]] = {
        "noise, d=14": (Euclidean(), lambda random: random.normal(size=(100_000, 14))),
        "noise, d=32": (Euclidean(), lambda random: random.normal(size=(100_000, 32))),
        "noise, d=384": (Euclidean(), lambda random: random.normal(size=(21_000, 384))),
        "one wide axis, d=384": (Euclidean(), partial(apart, d=384)),
        "noise, d=32, Manhattan": (Manhattan(), lambda random: random.normal(size=(21_000, 32))),
    }
    yield from ((case, "search", partial(run, *given)) for case, given in cases.items())
