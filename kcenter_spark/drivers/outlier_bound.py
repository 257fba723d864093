"""A bound for any z. Witnesses must outnumber the outliers, so each cluster gives its farthest members."""

import numpy as np

from kcenter_spark.drivers.answer import Answer
from kcenter_spark.geometry.centers import Centers
from kcenter_spark.solvers.certificate import Certificate
from kcenter_spark.solvers.probes import Choice
from kcenter_spark.spark.blocks import Block
from kcenter_spark.spark.choices import Chosen
from kcenter_spark.spark.dataset import Dataset
from kcenter_spark.spark.witnesses import made_to_hold

SPARE_PER_CLUSTER = 64
MOST_WITNESSES = 1 << 18


def rim_certificate(data: Dataset, answer: Answer, k: int, z: int) -> Certificate | None:
    witnesses = rim_witnesses(data, answer, z)
    if witnesses is None:
        return None
    with data.round("weigh witnesses"):
        return made_to_hold(data, witnesses, k, z)


def rim_witnesses(data: Dataset, answer: Answer, z: int) -> Certificate | None:
    """Not yet checked. None if the radius is 0, or if so many witnesses would take too long to check."""
    radius, sizes = answer.coverage.radius, answer.coverage.sizes
    most = min(MOST_WITNESSES, data.collect_limit)
    wanted = min(2 * z + SPARE_PER_CLUSTER * len(sizes), most)
    if radius == 0 or wanted <= 1.1 * z + len(sizes):
        return None
    # Small clusters cannot give their share, so the large ones give more.
    shares = np.arange(1, wanted + 1)
    count = int(shares[max(0, _held(sizes, shares).searchsorted(wanted, side="right") - 1)])
    count = min(count, int(sizes.max()), 16 * most // len(sizes))
    centers = Centers(data.metric, data.points(answer.centers))

    def farthest(block: Block) -> Chosen:
        label, distance = centers.nearest(block.points)
        inside = np.flatnonzero(distance <= radius)
        return Chosen.of(block, Choice.of(inside, label[inside], -distance[inside], block.hashes, count), count)

    with data.round("gather witnesses"):
        rows = data.fold(farthest, Chosen.merge).distinct()
    counts = np.minimum(rows.counts, count)
    return Certificate(radius, rows.features, counts.astype(np.float64), counts)


def _held(sizes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """How many rows the clusters give if each gives at most the share."""
    ordered = np.sort(sizes)
    smaller = ordered.searchsorted(shares)
    return np.r_[0, np.cumsum(ordered)][smaller] + shares * (len(sizes) - smaller)
