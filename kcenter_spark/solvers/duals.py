"""Witness weights from the covering linear program.

Its dual is a game: one player spreads weight over the rows, and the other picks the candidate that
covers the most. Predictive regret matching (Farina, Kroer and Sandholm, AAAI 2021) plays it with
two sweeps over the edges a step. Nothing rests on its accuracy: any weights are checked afterwards.
"""

import numpy as np

from kcenter_spark.geometry.arrays import Floats, Indices
from kcenter_spark.geometry.compiled import compiled
from kcenter_spark.geometry.edges import Edges, Members

CHECK_EVERY = 10
UNITS_PER_BALL = 4096


def spread_weight(edges: Edges, needed: float, steps: int, must_reach: bool) -> tuple[Floats, float, int]:
    """Whole-number weights, how many balls they show to be needed, and the steps taken.

    It stops early once more than `needed` are shown, or, if it `must_reach` that, once a
    fractional cover by fewer is found.
    """
    rows, candidates = _Player(len(edges.candidate_starts) - 1), _Player(len(edges.row_starts) - 1)
    best, best_balls, step = rows.mix, 0.0, 0
    while step < steps and best_balls <= needed:
        step += 1
        candidates.learn(_spread(edges.candidate_starts, edges.candidates, rows.mix, len(candidates.mix)), step)
        rows.learn(-_spread(edges.row_starts, edges.rows, candidates.mix, len(rows.mix)), step)
        if step % CHECK_EVERY == 0 or step == steps:
            for mix in (rows.mix, rows.average()):
                balls = 1 / _spread(edges.candidate_starts, edges.candidates, mix, len(candidates.mix)).max()
                best, best_balls = (mix, balls) if balls > best_balls else (best, best_balls)
            if (
                must_reach
                and _spread(edges.row_starts, edges.rows, candidates.average(), len(rows.mix)).min() * needed > 1.0001
            ):
                break
    return np.rint(best * best_balls * UNITS_PER_BALL), best_balls, step


class _Player:
    def __init__(self, count: int) -> None:
        self.mix = np.full(count, 1 / count)
        self._regret, self._total = np.zeros(count), np.zeros(count)

    def learn(self, payoffs: Floats, step: int) -> None:
        latest = payoffs - np.cumsum(payoffs * self.mix)[-1]
        self._regret = np.maximum(self._regret + latest, 0)
        predicted = np.maximum(self._regret + latest, 0)
        if predicted.any():
            self.mix = predicted / np.cumsum(predicted)[-1]
        self._total += step * step * self.mix

    def average(self) -> Floats:
        return self._total / np.cumsum(self._total)[-1]


@compiled
def _spread(starts: Indices, members: Members, mix: Floats, count: int) -> Floats:
    total = np.zeros(count)
    for source in range(len(mix)):
        if mix[source] > 0:
            for edge in range(starts[source], starts[source + 1]):
                total[members[edge]] += mix[source]
    return total
