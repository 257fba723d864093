"""The cases. A suite yields (case, contestant, how to run it), with ours first in each case."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from scripts.bench import inputs, shapes
from scripts.bench.cluster import CLUSTER_SUITES
from scripts.bench.connect import connect
from scripts.bench.in_memory import kmeans_in_memory, pruning, select_in_memory
from scripts.bench.labelling import labelling
from scripts.bench.measure import Entry, Job, Peer
from scripts.bench.quality import QUALITY_SUITES
from scripts.bench.siting import SITING_SUITES
from scripts.bench.sparse import sparse
from scripts.bench.sweep import SWEEP_SUITES
from scripts.bench.traffic import traffic

MIXTURES = {"10M x 8": (10_000_000, 8), "1M x 128": (1_000_000, 128)}


def kcenter(_: Path | None) -> Iterator[Entry]:
    for name, shape in MIXTURES.items():
        source = partial(inputs.mixture, *shape)
        for k in (100, 1000):
            yield f"{name}, k={k}", "kcenter", Job("kcenter", source, ("-k", k, "--effort", "none"))
            yield f"{name}, k={k}", "two-round", Peer("two_round", source, ("-k", k))
    for n, d in ((10**7, 12), (10**6, 192)):
        case, source = f"unequal {n:,} x {d}, k=1000", partial(inputs.unequal_mixture, n, d)
        yield case, "kcenter", Job("kcenter", source, ("-k", 1000, "--effort", "none"))
        yield case, "two-round", Peer("two_round", source, ("-k", 1000))


def kmeans(_: Path | None) -> Iterator[Entry]:
    cases: list[tuple[str, Callable[[], Path], int]] = [
        (name, partial(inputs.mixture, *shape), k) for name, shape in MIXTURES.items() for k in (100, 1000)
    ]
    cases.insert(0, ("Fashion-MNIST", inputs.fashion_mnist, 100))
    for name, source, k in cases:
        case = f"{name}, k={k}"
        yield case, "kmeans", Job("kmeans", source, ("-k", k))
        for solver in ("row", "block"):
            # The two solvers give the same cost, so at the largest k one of them need only be shown to be slow.
            limit = 240 if (solver, k) == ("block", 1000) else 1800
            yield case, f"mllib-{solver}", Peer("mllib_kmeans", source, ("-k", k, "--variant", solver), limit=limit)


def groups(_: Path | None) -> Iterator[Entry]:
    def source() -> Path:
        return inputs.in_groups(inputs.mixture(*MIXTURES["10M x 8"]), 10_000)

    for job in ("select", "kmeans"):
        yield f"{job}, 10,000 groups", job, Job(job, source, ("-k", 10, "--by", "shop"))
        yield f"{job}, 10,000 groups", "applyInPandas", Peer("by_group", source, ("-k", 10, "--variant", job))


def outliers(data: Path | None) -> Iterator[Entry]:
    sizes = [(n, d, z) for n in (10**5, 10**6, 10**7) for d in (3, 64) for z in (10, n // 100)]
    cases: list[tuple[str, Callable[[], Path], int, int]] = [
        (
            f"{n:,} x {d}, z={z:,}, {'clumped' if clumped else 'scattered'}",
            partial(inputs.planted, n, d, z, clumped),
            100,
            z,
        )
        for n, d, z in [*sizes, (10**7, 8, 10**5)]
        for clumped in (False, True)
    ]
    cases += [
        (f"{10**6:,} x {d}, z=1,000, 2.5 apart", partial(inputs.planted, 10**6, d, 1000, False, 2.5), 100, 1000)
        for d in (3, 64)
    ]
    if data:
        cases += [
            (name, partial(inputs.outside_stored, data, name), 20, z) for name, z in (("shuttle", 244), ("kdd99", 2470))
        ]
    for case, source, k, z in cases:
        yield case, "outliers", Job("outliers", source, ("-k", k, "-z", z))
        yield case, "coreset", Peer("coreset", source, ("-k", k, "-z", z), limit=150)


def tightening(data: Path | None) -> Iterator[Entry]:
    cases: list[tuple[str, Callable[[], Path], str]] = [
        ("Fashion-MNIST", inputs.fashion_mnist, "euclidean"),
        ("10M x 8", partial(inputs.mixture, *MIXTURES["10M x 8"]), "euclidean"),
    ]
    for name in ("geonames", "usa13509", "pla85900") if data else ():
        assert data
        cases.append(
            (name, partial(inputs.outside_stored, data, name), "haversine" if name == "geonames" else "euclidean")
        )
    for name, source, metric in cases:
        for k in (10, 100, 1000):
            case, options = f"{name}, k={k}", ("-k", k, "--metric", metric)
            for effort in ("none", "normal"):
                yield case, effort, Job("kcenter", source, (*options, "--effort", effort))
            yield case, "farthest-first", Job("select", source, (*options, "--id", "id"))


def large_k(data: Path | None) -> Iterator[Entry]:
    cases: list[tuple[str, Callable[[], Path], str, int]] = [
        ("10M x 2 uniform", partial(shapes.shaped, "uniform", 10**7, 2), "euclidean", 10_000),
        ("10M x 8", partial(inputs.mixture, *MIXTURES["10M x 8"]), "euclidean", 1000),
        ("airports", inputs.airports, "haversine", 1000),
        ("zip codes", inputs.zip_codes, "haversine", 1000),
    ]
    if data:
        geonames = partial(inputs.outside_stored, data, "geonames")
        cases += [("geonames", geonames, "haversine", k) for k in (1000, 10_000, 50_000)]
        cases.append(("pla85900", partial(inputs.outside_stored, data, "pla85900"), "euclidean", 1000))
    for name, source, metric, k in cases:
        case, options = f"{name}, k={k}", ("-k", k, "--metric", metric)
        yield case, "none", Job("kcenter", source, (*options, "--effort", "none"))
        yield case, "normal", Job("kcenter", source, options, is_verified=True)
        yield case, "farthest-first", Job("select", source, (*options, "--id", "id"))
    if data:
        yield (
            "geonames, high",
            "high",
            Job("kcenter", geonames, ("-k", 1000, "--metric", "haversine", "--effort", "high")),
        )
        yield "geonames, 55 km", "normal", Job("kcenter", geonames, ("--radius", 55, "--metric", "haversine"))


def select(_: Path | None) -> Iterator[Entry]:
    on_numbers = ("numpy", "scikit-matter", "fpsample")
    cases = [
        ("100k x 384", partial(inputs.mixture, 10**5, 384, 1000), "cosine", 10_000, (), 0),
        ("1M x 384", partial(inputs.mixture, 10**6, 384, 1000), "cosine", 10_000, ("numpy",), 600),
        # Each of these takes the same time for every pick, so a short run shows which is the fastest.
        ("1M x 384, k=200", partial(inputs.mixture, 10**6, 384, 1000), "cosine", 200, on_numbers, 40),
        ("100k fingerprints", partial(inputs.fingerprints, 10**5), "tanimoto", 10_000, (), 0),
        ("1M fingerprints", partial(inputs.fingerprints, 10**6), "tanimoto", 10_000, ("rdkit", "numpy"), 120),
        ("sentences", partial(inputs.sentence_embeddings, 30_000), "cosine", 3_000, on_numbers, 60),
        ("500k x 3", partial(inputs.mixture, 5 * 10**5, 3), "euclidean", 100_000, (), 0),
        ("5M x 3", partial(inputs.mixture, 5 * 10**6, 3), "euclidean", 100_000, ("fpsample",), 180),
    ]
    for name, source, metric, k, peers, limit in cases:
        yield name, "select", Job("select", source, ("-k", k, "--metric", metric, "--id", "id"))
        for variant in peers:
            options = ("-k", k, "--metric", metric, "--variant", variant)
            yield name, variant, Peer("local_greedy", source, options, on_spark=False, limit=limit)


SUITES = {
    suite.__name__: suite
    for suite in (
        kcenter,
        kmeans,
        outliers,
        tightening,
        large_k,
        select,
        groups,
        sparse,
        labelling,
        select_in_memory,
        kmeans_in_memory,
        pruning,
        traffic,
        connect,
        *QUALITY_SUITES,
        *SITING_SUITES,
        *SWEEP_SUITES,
        *CLUSTER_SUITES,
    )
}
