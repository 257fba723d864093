"""Suites that compare answers with published values, and k-means with its own ablations."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kcenter_spark.algorithms.kcenter.job import kcenter
from kcenter_spark.algorithms.kmeans import job as kmeans_job
from kcenter_spark.algorithms.kmeans.cluster_sums import cluster_sums
from kcenter_spark.algorithms.lsh.partition import partition
from kcenter_spark.arrays import arrow
from kcenter_spark.arrays.hashing import remix, uniform
from kcenter_spark.arrays.rows import Rows
from kcenter_spark.engine.catalog import engine_for
from kcenter_spark.engine.rdd.output import RowOutput
from kcenter_spark.io.hadoop import HadoopPath
from kcenter_spark.io.parquet.table import ParquetTable
from kcenter_spark.metrics.euclidean import Euclidean
from kcenter_spark.options import EFFORTS, InputOptions, KCenterOptions, KMeansOptions, PartitionOptions
from kcenter_spark.passes import collect
from kcenter_spark.passes.dataset import open_dataset
from kcenter_spark.results.result import stored_features
from kcenter_spark.search.center_index import CenterIndex
from scripts.bench import inputs, session
from scripts.bench.measure import Entry, Figures
from scripts.bench.peers.common import read_all

SEEDS = range(3)


def spread(name: str, values: list[float]) -> Figures:
    return {f"{name}_mean": float(np.mean(values)), f"{name}_least": min(values), f"{name}_most": max(values)}


def tsplib(data: Path | None) -> Iterator[Entry]:
    def run(effort: str) -> Figures:
        assert data
        radii, bounds, gaps = [], [], []
        for row in inputs.published(data / "tsplib/radii.csv"):
            summary = session.solve(
                kcenter, inputs.outside(data, row["instance"]), KCenterOptions(k=row["k"], effort=effort)
            ).summary
            radii.append(summary.radius / row["radius"])
            bounds.append(summary.lower_bound / (row["radius"] + 0.005))
            gaps.append(summary.radius / summary.lower_bound)
        return spread("radius/published", radii) | {"bound/published_most": max(bounds)} | spread("radius/bound", gaps)

    def by_radius() -> Figures:
        assert data
        rows = inputs.published(data / "tsplib/radii.csv")
        options = [KCenterOptions(radius=row["radius"] + 0.01) for row in rows]
        found = [
            session.solve(kcenter, inputs.outside(data, row["instance"]), each).summary
            for row, each in zip(rows, options, strict=True)
        ]
        counts = spread("centers/k", [each.k / row["k"] for each, row in zip(found, rows, strict=True)])
        uncovered = sum(each.radius > each.target_radius for each in found)
        return counts | spread("least_k/centers", [each.least_k / each.k for each in found]) | {"uncovered": uncovered}

    if data:
        yield from (("TSPLIB", effort, partial(run, effort)) for effort in EFFORTS)
        yield "TSPLIB", "--radius", by_radius


def kmeans_costs(data: Path | None) -> Iterator[Entry]:
    def costs() -> Figures:
        assert data
        ratios = [
            session.solve(
                kmeans_job.kmeans, inputs.outside(data, row["dataset"]), KMeansOptions(k=row["k"], seed=seed)
            ).summary.cost
            / row["sse"]
            for row in inputs.published(data / "kmeans/costs.csv")
            for seed in SEEDS
        ]
        return spread("cost/published", ratios)

    def missed(name: str) -> Figures:
        assert data
        points, labels = (
            inputs.outside(data, name),
            np.array([row["label"] for row in inputs.published(data / f"kmeans/{name}.csv")]),
        )
        truth = np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])
        results = (session.solve(kmeans_job.kmeans, points, KMeansOptions(k=len(truth), seed=seed)) for seed in SEEDS)
        found = (set(CenterIndex(Euclidean(), truth).nearest(stored_features(each.centers, 2))[0]) for each in results)
        return {"true_clusters_missed": sum(len(truth) - len(each) for each in found)}

    if data:
        yield "published costs", "kmeans", costs
        yield from ((name, "kmeans", partial(missed, name)) for name in ("a3", "birch2", "unbalance"))


def ablation(_: Path | None) -> Iterator[Entry]:
    """Three ways to choose as many candidates, each through the same reduction and Lloyd passes."""

    def run(rare: int, way: str) -> Figures:
        costs = []
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            means = np.r_[random.uniform(-10, 10, (100 - rare, 16)), random.uniform(-300, 300, (rare, 16))]
            labels = np.r_[random.integers(100 - rare, size=500_000), np.repeat(np.arange(100 - rare, 100), 10)]
            noise, options = random.standard_normal((len(labels), 16)), KMeansOptions(k=100, seed=seed)
            with session.dataset(means[labels] + noise, options) as data:
                candidates = kmeans_job.bicriteria(data, options, 100)
                if way != "LSH":
                    choose: Any = collect.sample if way == "uniform" else _kmeans_parallel
                    candidates = kmeans_job.Candidates(choose(data, len(candidates.rows)))
                _, cells, _ = kmeans_job.lloyd(data, options, kmeans_job.reduced(data, candidates, 100))
            costs.append(cells.cost / np.square(noise).sum())
        return spread("cost/planted", costs)

    for case, rare in (("balanced", 0), ("20 rare far clusters", 20)):
        yield from ((case, way, partial(run, rare, way)) for way in ("LSH", "uniform", "k-means||"))


def _kmeans_parallel(data: Any, count: int, steps: int = 5) -> Any:
    """Bahmani et al. (VLDB 2012): rounds of D² sampling, two passes each."""
    chosen: Any = collect.sample(data, 1)
    for step in range(steps):
        centers = CenterIndex(data.metric, data.points(chosen))
        rate = count / steps / cluster_sums(data, centers.points).cost

        def draw(block: Any, centers: CenterIndex = centers, rate: float = rate, salt: int = 100 + step) -> Rows:
            return block.rows(uniform(remix(block.hashes, salt)) < rate * centers.nearest(block.points)[1] ** 2)

        chosen = Rows.concat([chosen, data.fold(draw, lambda a, b: Rows.concat([a, b]))])
    return chosen.merged().in_tie_order()


def locality(data: Path | None) -> Iterator[Entry]:
    """Of 5,000 distinct rows, how many share a partition with their nearest distinct neighbour."""

    def run(name: str, way: str) -> Figures:
        assert data
        points = read_all(str(inputs.fashion_mnist())) if name == "Fashion-MNIST" else inputs.outside(data, name)
        options = PartitionOptions(partitions=32)
        with tempfile.TemporaryDirectory() as folder:
            pq.write_table(pa.table({"features": arrow.from_features(points)}), source := f"{folder}/input")
            table = ParquetTable(session.spark().sparkContext, [source])
            if way == "partition":
                with open_dataset(engine_for(table), InputOptions(), options) as dataset:
                    partition(dataset, RowOutput(table, partial(HadoopPath, table.context, f"{folder}/rows")), options)
            else:
                session.spark().read.parquet(source).repartition(32).write.parquet(f"{folder}/rows")
            parts = [stored_features(pq.read_table(file), points.shape[1]) for file in Path(folder).glob("rows/part-*")]
        rows, home = np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        shuffled = np.random.default_rng(0).permutation(len(rows))
        distinct = shuffled[np.unique(rows[shuffled].view(f"V{rows[0].nbytes}").ravel(), return_index=True)[1]]
        asked = np.random.default_rng(1).choice(len(distinct), 5000, replace=False)
        neighbour, _ = CenterIndex(Euclidean(), rows[distinct]).nearest_other(rows[distinct[asked]], asked)
        together = np.mean(home[distinct[asked]] == home[distinct[neighbour]])
        return {"largest/mean": max(map(len, parts)) * 32 / len(rows), "neighbour_together": float(together)}

    for name in ("geonames", "Fashion-MNIST", "kdd99") if data else ():
        yield from ((name, way, partial(run, name, way)) for way in ("partition", "repartition"))


QUALITY_SUITES = (tsplib, kmeans_costs, ablation, locality)
