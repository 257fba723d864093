"""Ceccarello, Pietracaprina and Pucci (VLDB 2019), in its randomised form: k + 6z/partitions
farthest-first rows from each partition, weighted, then the weighted greedy with a search over the radius."""

from collections.abc import Iterator

import numpy as np
from pyspark.sql import SparkSession

from scripts.bench.peers import common

PRECISION = 1.01


def weighted_greedy(squared: np.ndarray, weights: np.ndarray, k: int, z: int, radius: float) -> list[int] | None:
    """The heaviest ball of this radius, less everything within three times it."""
    close, free = squared <= radius**2, weights.copy()
    loads, picks = close @ free, list[int]()
    while len(picks) < k and free.any():
        picks.append(int(loads.argmax()))
        gone = np.flatnonzero((squared[picks[-1]] <= 9 * radius**2) & (free > 0))
        loads -= free[gone] @ close[gone]
        free[gone] = 0
    return picks if free.sum() <= z else None


def main() -> None:
    given = common.arguments()
    frame = SparkSession.builder.getOrCreate().read.parquet(given.input)
    size = given.k + -(-6 * given.z // frame.rdd.getNumPartitions())

    def coreset(batches: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        points = np.concatenate(list(batches))
        picks = points[common.farthest_first(points, size)[0]]
        return picks, np.bincount(common.nearest(points, picks)[0], minlength=len(picks))

    points, weights = map(np.concatenate, zip(*common.on_partitions(frame, coreset), strict=True))
    # In float64, since far noise would leave float32 no digits for the clusters.
    exact = points.astype(np.float64)
    norms = np.einsum("ij,ij->i", exact, exact)
    squared = np.concatenate(
        [
            np.maximum(norms[rows, None] + norms - 2 * exact[rows] @ exact.T, 0).astype(np.float32)
            for rows in np.array_split(np.arange(len(exact)), 64)
        ]
    )
    high, best = float(np.sqrt(squared.max())), [0]
    low = high * 1e-9
    while high > PRECISION * low:
        radius = (low * high) ** 0.5
        picks = weighted_greedy(squared, weights.astype(np.float32), given.k, given.z, radius)
        low, high, best = (radius, high, best) if picks is None else (low, radius, picks)
    centers = points[best]

    def farthest(batches: Iterator[np.ndarray]) -> np.ndarray:
        distances = [np.linalg.norm(each - centers[common.nearest(each, centers)[0]], axis=1) for each in batches]
        return np.sort(np.concatenate(distances))[-given.z - 1 :]

    common.report(radius=float(np.sort(np.concatenate(common.on_partitions(frame, farthest)))[-given.z - 1]))


if __name__ == "__main__":
    main()
