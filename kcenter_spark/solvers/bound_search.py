"""The largest bound that weighted witnesses prove against the reserve's rows."""

from dataclasses import replace

import numpy as np

from kcenter_spark.geometry.arrays import Floats, Indices
from kcenter_spark.geometry.centers import Centers
from kcenter_spark.solvers.certificate import SHRINK, Certificate, just_above, just_below
from kcenter_spark.solvers.duals import spread_weight
from kcenter_spark.solvers.probes import Witnesses
from kcenter_spark.solvers.reserve import Reserve

STEP_WORK = 60_000
TRIES = 8
FIRST_DROP = 0.025
PRECISION = 0.002


class BoundSearch:
    def __init__(self, reserve: Reserve, rows: Indices, candidates: Indices) -> None:
        self._reserve, self._rows, self._candidates = reserve, rows, candidates

    def propose(self, candidates: Indices) -> None:
        self._candidates = np.union1d(self._candidates, candidates)

    def largest_bound(self, k: int, low: float, high: float, work: float, margin: float) -> Certificate | None:
        """A certificate between `low` and `high`, with `margin` to spare for rows outside the reserve."""
        reserve, metric = self._reserve, self._reserve.metric
        deadline, best, bound, drop = reserve.work + work, None, high, FIRST_DROP
        while reserve.work < deadline:
            # An outlier excuses no more weight than a center covers, so z counts as z more centers.
            needed = (k + reserve.z) + k * margin
            certificate, balls = self._weigh(bound, needed, work / TRIES)
            if (
                certificate is not None
                and balls > k + reserve.z
                and (capacity := certificate.capacity(k, reserve.z)) > 0
            ):
                witnesses = Witnesses(Centers(metric, metric.embed(certificate.features)), certificate.weights)
                proven, heaviest = witnesses.provable(
                    reserve.points, reserve.rows.hashes, bound, capacity / (1 + margin / 2)
                )
                reserve.charge(2 * len(reserve) * len(certificate.weights), len(reserve))
                if proven > low:
                    best, low = replace(certificate, bound=proven * SHRINK), proven
                is_news = not np.isin(heaviest.rows, self._candidates).all()
                self.propose(heaviest.rows)
                if proven < bound and is_news:
                    continue
            if low < bound:
                high = bound
            if low >= metric.times(high, 1 - PRECISION):
                break
            # The bound is usually near the radius, so look there before halving the range.
            middle = float(metric.distance((metric.length(low) + metric.length(high)) / 2))
            bound = middle if best else max(middle, metric.times(high, 1 - drop))
            drop = min(0.5, 2 * drop)
        return best

    def most_centers(self, radius: float, k: int, work: float) -> Certificate | None:
        """Witnesses that show as many centers as possible to be needed for `radius`."""
        reserve = self._reserve
        deadline, certificate = reserve.work + work, None
        while reserve.work < deadline:
            certificate, _ = self._weigh(just_above(radius), k + reserve.z - 0.9, work / 3, must_reach=False)
            if certificate is None:
                break
            witnesses = Witnesses(
                Centers(reserve.metric, reserve.metric.embed(certificate.features)), certificate.weights
            )
            coverers = witnesses.best_coverers(reserve.points, reserve.rows.hashes, radius).rows
            reserve.charge(2 * len(reserve) * len(certificate.weights), len(reserve))
            if np.isin(coverers, self._candidates).all():
                break
            self.propose(coverers)
        return certificate

    def _weigh(
        self, bound: float, needed: float, work: float, must_reach: bool = True
    ) -> tuple[Certificate | None, float]:
        reserve = self._reserve
        edges = reserve.edges(self._rows, self._candidates, just_below(bound))
        if edges is None or not len(edges):
            return None, 0.0
        step_work = 0.7 * len(edges) + 10 * (len(self._rows) + len(self._candidates)) + STEP_WORK
        weights, balls, steps = spread_weight(edges, needed, int(np.clip(work / step_work, 30, 3000)), must_reach)
        reserve.work += steps * step_work
        return self._certificate(bound, weights), balls

    def _certificate(self, bound: float, weights: Floats) -> Certificate:
        rows = self._reserve.rows[self._rows[weights > 0]]
        return Certificate(bound, rows.features, weights[weights > 0], rows.counts)
