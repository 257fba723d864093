"""The second paper's two-step hash with its pre-sample: only rows far from Q are hashed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kcenter_spark.algorithms.lsh.hashes import ProductHash, to_bins
from kcenter_spark.arrays import Floats, Indices, Points
from kcenter_spark.metrics import Metric
from kcenter_spark.options import LshOptions
from kcenter_spark.search import CenterIndex

SCALES = 32  # Doublings: more than the range of any real distances.


@dataclass(frozen=True)
class Binning:
    pre_sample: CenterIndex
    least_scale: float
    """A length. At scale r, which doubles from this one, rows at least r from Q are hashed."""
    hashes: tuple[ProductHash, ...]
    width: float
    bins: int

    @staticmethod
    def draw(
        metric: Metric, pre_sample: Points, held_out: Points, near_share: float, bins: int, lsh: LshOptions, seed: int
    ) -> Binning:
        centers = CenterIndex(metric, pre_sample)
        lengths = metric.length(centers.nearest(held_out)[1])
        # With no row to spare, Q is every row, or every direction, and nothing is far from it.
        scale = float(np.quantile(lengths[lengths > 0], near_share)) if lengths.any() else math.inf
        random = np.random.default_rng([seed % 2**64, 1])
        origin = np.median(pre_sample[:15].astype(np.float64), axis=0)
        hashes = tuple(ProductHash.draw(origin, lsh.t, lsh.l, random) for _ in range(lsh.repeats))
        return Binning(centers, scale, hashes, lsh.w, bins)

    def far_keys(self, points: Points, to_pre_sample: Floats) -> Iterator[tuple[Indices, Indices]]:
        """For each repetition and scale, the rows that are hashed, and their (repetition, scale, bin) as a number."""
        lengths = self.pre_sample.metric.length(to_pre_sample)
        far = np.flatnonzero(lengths >= self.least_scale)
        for repetition, product in enumerate(self.hashes):
            rows, projected = far, product.project(points.take(far, axis=0))
            for level in range(SCALES):
                scale = self.least_scale * 2**level
                still_far = lengths[rows] >= scale
                if not still_far.all():
                    rows, projected = rows[still_far], projected[still_far]
                if not len(rows):
                    break
                bins = to_bins(product.buckets(projected, self.width * scale), self.bins)
                yield rows, (repetition * SCALES + level) * self.bins + bins

    def buckets(self, points: Points) -> tuple[Indices, Indices]:
        """Each row's bucket at the least scale, and its nearest row of Q, whose number is the bucket of a near row."""
        nearest, distance = self.pre_sample.nearest(points)
        far = np.flatnonzero(self.pre_sample.metric.length(distance) >= self.least_scale)
        product, buckets = self.hashes[0], nearest.copy()
        hashed = product.buckets(product.project(points.take(far, axis=0)), self.width * self.least_scale)
        buckets[far] = len(self.pre_sample) + to_bins(hashed, self.bins)
        return buckets, nearest
