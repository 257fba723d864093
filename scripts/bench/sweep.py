"""Every job across sizes, shapes, metrics and formats, beside its Spark peer and the floors."""

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from scripts.bench import cluster, inputs, shapes
from scripts.bench.in_memory import fitted
from scripts.bench.measure import Entry, Figures, Job, Peer, command
from scripts.bench.peers.estimator import estimator_for

Z = 100
PEERS = {"kcenter": "two_round", "threshold": "two_round", "outliers": "coreset", "kmeans": "mllib_kmeans"}
JOBS = (*PEERS, "select", "partition")
UNTIGHTENED = ("kcenter", "outliers")
"""Without tightening, their radius is already below that of their peers."""
SIZES = ((10**5, 1024, 100), (10**5, 32, 10_000), (10**7, 2, 10_000), (10**7, 8, 10), (10**7, 32, 1000))
TINY = partial(shapes.shaped, "uniform", 1000, 2)
LARGE = partial(shapes.shaped, "uniform", 10**7, 8)


def _job(
    case: str, source: Callable[[], Path], job: str, k: int, *options: object, beside: Sequence[object] = ()
) -> Iterator[Entry]:
    """The command, and beside it any other routes, or the peer. `filtered` is the estimator on Spark's reader."""
    size = ("--partitions", 32) if job == "partition" else ("-k", k, *(("-z", Z) if job == "outliers" else ()))
    case, effort = f"{job}: {case}, k={k}", ("--effort", "none") if job in UNTIGHTENED else ()
    yield case, "command", (run := Job(job, source, (*size, *effort, *options)))
    if "spark-submit" in beside:
        yield case, "spark-submit", replace(run, is_bare=True)
    yield from ((case, "cluster", replace(run, place=place)) for place in beside if isinstance(place, cluster.Cluster))
    if "in memory" in beside and job != "partition":
        yield case, "in memory", partial(fitted, estimator_for(job, k, Z), source)
    for route in ("estimator", "filtered"):
        if route in beside and job != "partition":
            yield case, route, Peer("estimator", source, (*size, "--variant", f"{job},{route}", *options))
    if "peer" in beside and job in PEERS:
        yield case, PEERS[job], Peer(PEERS[job], source, (*size, "--variant", "row"))


def floors(_: Path | None) -> Iterator[Entry]:
    yield "floors", "empty RDD job", Peer("floors", TINY, ("--variant", "rdd"))
    yield "floors", "empty SQL job", Peer("floors", TINY, ("--variant", "frame"))
    yield "floors", "read 10M x 8", Peer("floors", LARGE, ("--variant", "read"))
    yield "floors", "product", Peer("floors", TINY, ("--variant", "product"), on_spark=False)


def start(_: Path | None) -> Iterator[Entry]:
    """What a job costs on next to no data."""
    model = inputs.FOLDER / "model"

    def first_run(job: Job) -> Figures:
        with tempfile.TemporaryDirectory() as empty:
            return job({"NUMBA_CACHE_DIR": empty})

    def with_model(run: Callable[[], Figures]) -> Figures:
        if not model.exists():
            command("kcenter", TINY(), "-k", 10, "-o", model)
        return run()

    yield "--help", "command", partial(command, "--help")
    yield "a wrong argument", "command", partial(command, "kcenter", "rows", "-k", 0, "-o", "out", status=2)
    sizes = {"partition": ("--partitions", 4), "outliers": ("-k", 10, "-z", 10)}
    for name in JOBS:
        job = Job(name, TINY, sizes.get(name, ("-k", 10)))
        yield f"{name}: 1,000 x 2", "command", job
        if name in ("kcenter", "outliers", "kmeans"):
            yield f"{name}: 1,000 x 2", "first run", partial(first_run, job)
    yield "assign: 1,000 x 2", "command", partial(with_model, Job("assign", TINY, ("--model", model)))
    yield "verify: 1,000 x 2", "command", partial(with_model, lambda: command("verify", TINY(), "--model", model))
    generated = ("-o", inputs.FOLDER / "generated", "--overwrite")
    yield "generate: 1,000 x 2", "command", partial(command, "generate", "-n", 1000, *generated)


def quick(_: Path | None) -> Iterator[Entry]:
    """Each job on another shape."""
    unusual = ("uniform", "sorted", "duplicates", "heavy-tailed", "one file", "small files")
    for job, shape in zip(JOBS, unusual, strict=True):
        source = partial(shapes.shaped, shape, 10**7, 8)
        yield from _job(f"{shape} 10M x 8", source, job, 100, beside=("estimator", "peer"))


def sweep(_: Path | None) -> Iterator[Entry]:
    for job in JOBS:
        yield from _job("1,000 x 2", TINY, job, 10, beside=("estimator", "peer"))
        for n, d, k in SIZES:
            source = partial(shapes.shaped, "uniform", n, d)
            yield from _job(f"{n:,} x {d}", source, job, k, beside=("estimator", "filtered", "peer"))
        for shape in (*shapes.DISTRIBUTIONS, *shapes.LAYOUTS):
            yield from _job(f"{shape} 10M x 8", partial(shapes.shaped, shape, 10**7, 8), job, 100, beside=("peer",))
        if job != "partition":
            yield from _job("10M x 8, --assign", LARGE, job, 100, "--assign")
    for job in ("kcenter", "outliers", "select"):
        for metric, d in (("cosine", 8), ("manhattan", 8), ("haversine", 2)):
            source = partial(shapes.shaped, "uniform", 10**7, d)
            yield from _job(f"10M x {d}, {metric}", source, job, 100, "--metric", metric)
        for metric in ("tanimoto", "hamming"):
            yield from _job(f"100k, {metric}", partial(inputs.fingerprints, 10**5), job, 100, "--metric", metric)
    for ending in ("csv", "parquet", "jsonl", "orc", "npy"):
        for n in (10**3, 10**6):
            features = () if ending == "npy" else ("--features", "x*")
            yield from _job(f"{n:,} x 8, {ending}", partial(shapes.in_format, ending, n, 8), "kcenter", 100, *features)


def routes(_: Path | None) -> Iterator[Entry]:
    """Each way to run each job."""
    sources = {
        "sentences": partial(inputs.sentence_embeddings, 30_000),
        "heavy-tailed 5M x 20": partial(shapes.shaped, "heavy-tailed", 5 * 10**6, 20),
    }
    with cluster.running() as place:
        beside = ("spark-submit", place, "in memory", "estimator", "peer")
        for (name, source), job in itertools.product(sources.items(), JOBS):
            yield from _job(name, source, job, 500, beside=beside)


def scale(_: Path | None) -> Iterator[Entry]:
    for job, *options in (("kcenter",), ("outliers", "-z", 1000), ("kmeans",)):
        for n in (10**7, 10**8):
            yield f"{job}, k=1000", f"{n:,} x 8", Job(job, partial(inputs.mixture, n, 8), ("-k", 1000, *options))


SWEEP_SUITES = (floors, start, quick, routes, sweep, scale)
