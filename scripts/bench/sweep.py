"""Every job across sizes, shapes, metrics and formats, beside its Spark peer and the floors."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from scripts.bench import inputs, shapes
from scripts.bench.measure import Entry, on, ours, peer

Z = 100
PEERS = {"kcenter": "two_round", "threshold": "two_round", "outliers": "coreset", "kmeans": "mllib_kmeans"}
JOBS = (*PEERS, "select", "partition")


def _job(
    case: str,
    source: Callable[[], Path],
    job: str,
    k: int,
    *options: object,
    others: tuple[str, ...] = (),
    limit: float = 600,
) -> Iterator[Entry]:
    size = ("--partitions", 32) if job == "partition" else ("-k", k, *(("-z", Z) if job == "outliers" else ()))
    case = f"{job}: {case}, k={k}"
    yield case, "command", on(source, ours, job, *size, *(("--effort", "none") if job == "kcenter" else ()), *options)
    if "estimator" in others and job != "partition":
        yield case, "estimator", on(source, peer, "estimator", *size, "--variant", job, *options)
    if "peer" in others and job in PEERS:
        yield case, PEERS[job], on(source, peer, PEERS[job], *size, "--variant", "row", limit=limit)


def floors(_: Path | None) -> Iterator[Entry]:
    source = partial(shapes.shaped, "uniform", 10**7, 8)
    yield "floors", "empty job", on(source, peer, "floors", "--variant", "empty")
    yield "floors", "read 10M x 8", on(source, peer, "floors", "--variant", "read")
    yield "floors", "product", on(source, peer, "floors", "--variant", "product", on_spark=False)


def quick(data: Path | None) -> Iterator[Entry]:
    yield from floors(data)
    for job in JOBS:
        yield from _job("1,000 x 2", partial(shapes.shaped, "uniform", 1000, 2), job, 10)
    for job, shape in zip(
        JOBS, ("uniform", "sorted", "duplicates", "heavy-tailed", "one file", "uniform"), strict=True
    ):
        source = partial(shapes.shaped, shape, 10**7, 8)
        yield from _job(f"{shape} 10M x 8", source, job, 100, others=("estimator", "peer"), limit=45)


def sweep(data: Path | None) -> Iterator[Entry]:
    yield from floors(data)
    sizes = [
        (10**3, 2, 10),
        (10**5, 1024, 100),
        (10**5, 32, 10_000),
        (10**7, 2, 10_000),
        (10**7, 8, 10),
        (10**7, 32, 1000),
    ]
    for job in JOBS:
        for n, d, k in sizes:
            yield from _job(
                f"{n:,} x {d}", partial(shapes.shaped, "uniform", n, d), job, k, others=("estimator", "peer")
            )
        for shape in (*shapes.DISTRIBUTIONS, *shapes.LAYOUTS):
            yield from _job(f"{shape} 10M x 8", partial(shapes.shaped, shape, 10**7, 8), job, 100, others=("peer",))
        if job != "partition":
            yield from _job("10M x 8, --assign", partial(shapes.shaped, "uniform", 10**7, 8), job, 100, "--assign")
    for job in ("kcenter", "outliers", "select"):
        for metric, d in (("cosine", 8), ("manhattan", 8), ("haversine", 2)):
            yield from _job(
                f"10M x {d}, {metric}", partial(shapes.shaped, "uniform", 10**7, d), job, 100, "--metric", metric
            )
        for metric in ("tanimoto", "hamming"):
            yield from _job(f"100k, {metric}", partial(inputs.fingerprints, 10**5), job, 100, "--metric", metric)
    for ending in ("csv", "jsonl", "orc", "npy"):
        for n in (10**3, 10**6):
            features = () if ending == "npy" else ("--features", "x*")
            yield from _job(f"{n:,} x 8, {ending}", partial(shapes.in_format, ending, n, 8), "kcenter", 100, *features)


def scale(_: Path | None) -> Iterator[Entry]:
    for job, *options in (("kcenter",), ("outliers", "-z", 1000), ("kmeans",)):
        for n in (10**7, 10**8):
            yield f"{job}, k=1000", f"{n:,} x 8", on(partial(inputs.mixture, n, 8), ours, job, "-k", 1000, *options)


SWEEP_SUITES = (quick, sweep, scale)
