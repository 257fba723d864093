"""Lloyd's passes over all rows."""

from functools import partial

import numpy as np

from kcenter_spark.algorithms.kmeans.cluster_sums import ClusterSums, cluster_sums
from kcenter_spark.algorithms.kmeans.objective import loss, means
from kcenter_spark.arrays import Floats, Points, Rows, with_rows
from kcenter_spark.options import KMeansOptions
from kcenter_spark.passes import Block, Dataset, WarmStart
from kcenter_spark.search import CenterIndex

SMALL_INPUT_VALUES = 1 << 20  # Here a pass takes no longer than its start.
TOLERANCE, SMALL_INPUT_TOLERANCE = 1e-4, 1e-12  # The first is MLlib's and scikit-learn's default.
CREEPING = 0.2  # A pass that gains this share of the last one's gain is not converging fast.
OVERSHOOT = 1.8  # Creeping centers get there sooner by overshooting. Below 2, that still lowers the cost.
AT_REST = 0.01  # Centers stay put that together would gain this share of the tolerance, so the next pass skips them.
SAMPLE_PER_CENTER = 1000  # Means of so many rows cost about 0.1% more than those of all, which LAST_MOVES make up.
LAST_MOVES = 4  # They are made on all rows.
LARGEST_SHARE = 0.25  # A larger sample saves less than its further passes cost.
SLOW_PASS, PAIR_WORK = 2e10, 32  # In multiplications. A shorter pass on Spark is mostly its start, sample or not.
FAR_OFF = 5e-3  # Of the cost. Centers that gain less in their first move are better than a sample would make them.
LEAST_SAMPLED = 30  # Rows. A center with fewer in the sample waits for the passes over all.


def is_small(data: Dataset) -> bool:
    return data.n * data.budget.row_values <= SMALL_INPUT_VALUES


def lloyd(data: Dataset, options: KMeansOptions, centers: Floats, fixed: int = 0) -> tuple[Floats, ClusterSums, int]:
    """Each pass measures the centers and shows what moving them would gain. The first `fixed` never move."""
    tolerance, digits = (SMALL_INPUT_TOLERANCE, 3) if is_small(data) else (TOLERANCE, 2)
    passes, fallback = _Passes(data, options, fixed), None
    while True:
        with data.round(f"Lloyd pass {passes.moves + 1}"):
            sums = passes.sums(data, centers, 0 if passes.moves == options.max_iter else digits)
            if fallback and sums.cost > fallback[0]:  # The sample has misled them, as a heavy tail can.
                centers, fallback, passes.moves = fallback[1], None, 1
                continue
            if passes.moves == options.max_iter:
                return centers, sums, passes.moves
            moved, is_settled = passes.move(centers, sums, tolerance)
            empty = fixed + np.flatnonzero((sums.weights[fixed:] == 0) & (sums.cost > 0))
            if is_settled and not len(empty):
                return centers, sums, passes.moves - 1
            if len(empty):
                farthest = farthest_rows(data, data.metric.embed(centers), len(empty))
                moved = with_rows(moved, empty[: len(farthest)], data.points(farthest))
        centers, fallback = moved, None
        is_far_off = passes.moves == 1 < options.max_iter - LAST_MOVES and passes.gain > FAR_OFF * sums.cost
        if is_far_off and (share := _sample_share(data, len(centers))):
            fallback = sums.cost - passes.gain, centers
            centers = passes.on_sample(data.sampled(share), centers)


def _sample_share(data: Dataset, k: int) -> float | None:
    share = SAMPLE_PER_CENTER * k / data.distinct_rows
    is_slow = data.n * k * (data.d + PAIR_WORK) >= SLOW_PASS
    return share if share <= LARGEST_SHARE and is_slow and not data.is_sparse else None


class _Passes:
    def __init__(self, data: Dataset, options: KMeansOptions, fixed: int) -> None:
        self._metric, self._options, self._fixed = data.metric, options, fixed
        self._warm: WarmStart | None = None
        self.moves, self.gain = 0, np.inf

    def sums(self, data: Dataset, centers: Floats, digits: int) -> ClusterSums:
        self._warm = WarmStart(CenterIndex(self._metric, self._metric.embed(centers)), data.memory, self._warm)
        return cluster_sums(data, self._warm.centers.points, digits, self._warm, self._options.rows)

    def move(self, centers: Floats, sums: ClusterSums, tolerance: float, least_rows: int = 0) -> tuple[Floats, bool]:
        """The next centers, and whether they are so near these that the passes may stop."""
        metric, least_move, each = self._metric, self._options.least_move, np.arange(len(centers))
        points = metric.embed(centers)
        moved = means(metric, points, sums.offsets, sums.weights)
        shifts = metric.paired(points, each, moved, each) * (
            (each >= self._fixed) & (sums.coverage.sizes >= least_rows)
        )
        gain = np.cumsum(gains := sums.weights * loss(metric, shifts))[-1]
        is_creeping = gain > max(CREEPING * self.gain, 3 * TOLERANCE * sums.cost)
        if is_creeping and self.moves + 2 < self._options.max_iter:
            moved = means(metric, points, sums.offsets, sums.weights, OVERSHOOT)
        rests = gains <= AT_REST * tolerance * sums.cost / len(each) if least_move is None else shifts == 0
        self.moves, self.gain = self.moves + 1, gain
        is_settled = gain <= tolerance * sums.cost if least_move is None else shifts.max() <= least_move
        return with_rows(moved, resting := np.flatnonzero(rests), centers[resting]), bool(is_settled)

    def on_sample(self, sample: Dataset, centers: Floats) -> Floats:
        """Far from their places, centers get there as well on a sample, in a share of the time."""
        is_settled = False
        while not is_settled and self.moves + LAST_MOVES < self._options.max_iter:
            with sample.round(f"Lloyd pass {self.moves + 1}, on a sample"):
                centers, is_settled = self.move(centers, self.sums(sample, centers, 2), TOLERANCE, LEAST_SAMPLED)
        self.gain = np.inf
        return centers


def farthest_rows(data: Dataset, centers: Points, count: int) -> Rows:
    """Of those that have weight and are no center."""
    farthest = partial(_farthest, CenterIndex(data.metric, centers), count)
    return data.fold(farthest, partial(Rows.best_of, count), count * data.budget.row_bytes)


def _farthest(centers: CenterIndex, count: int, block: Block) -> Rows:
    _, distance = centers.nearest(block.points)
    return block.best(count, distance, np.flatnonzero(block.with_weight(distance > 0)))
