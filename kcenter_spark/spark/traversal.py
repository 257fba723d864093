"""The exact farthest-first order of all rows, in few passes and bounded memory.

Each step collects a pool of the rows now farthest from the picks. Farthest-first on the pool makes
the very picks that it would make on all rows, until its best row falls behind one that was left
out. The pool's size decides only how many steps there are.
"""

import uuid
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pyspark import Broadcast

from kcenter_spark.geometry.arrays import Floats, Indices, Points
from kcenter_spark.geometry.centers import Centers
from kcenter_spark.geometry.hashing import remix, uniform
from kcenter_spark.geometry.neighbours import Newcomers
from kcenter_spark.geometry.rows import Rows
from kcenter_spark.solvers.farthest_first import Cutoff, farthest_first
from kcenter_spark.spark.blocks import Block
from kcenter_spark.spark.collect import Selection
from kcenter_spark.spark.dataset import Dataset
from kcenter_spark.spark.measure import Coverage, Tally
from kcenter_spark.spark.scratch import Scratch

MIN_POOL = 20_000
POOL_SHARE = 0.15
POOL_PER_PICK = 500
WIDE_POOL_VALUES = 1 << 25
SCOUTS = 512


@dataclass(frozen=True)
class Assignment:
    """Each row's nearest pick so far.

    Executors remember it in scratch files, and one that has none works it out from the picks.
    So no lineage grows, and losing an executor or running a task twice changes nothing.
    """

    scratch: Scratch
    name: str
    steps: tuple["Broadcast[Newcomers]", ...] = ()
    offsets: tuple[int, ...] = (0,)

    def of(self, block: Block) -> tuple[Indices, Floats]:
        name = f"{self.name}-{block.name}"
        saved = self.scratch.load(name)
        if saved is None or saved[0] > len(self.steps):
            saved = 0, np.zeros(len(block), np.int32), np.full(len(block), np.inf)
        seen, label, running = saved
        for step, offset in zip(self.steps[seen:], self.offsets[seen:], strict=False):
            found, distance = step.value.nearest(block.points, label, running)
            closer = np.flatnonzero(distance < running)
            label[closer], running[closer] = found[closer] + offset, distance[closer]
        if seen < len(self.steps):
            self.scratch.save(name, (len(self.steps), label, running))
        return label, running


class FullTraversal:
    def __init__(self, data: Dataset, start: Points | None = None) -> None:
        self._data = data
        self._picks: Points | None = None
        self._assignment = Assignment(data.scratch, uuid.uuid4().hex)
        if start is not None and len(start):
            self._add(start, np.inf)

    def pick(self, count: int, radius: float = 0.0) -> Rows:
        """Up to `count` more picks, scored by their gaps. It stops once no row is beyond `radius`."""
        parts: list[Rows] = []
        done, finished = 0, False
        while not finished:
            with self._data.round(f"farthest-first step {len(parts) + 1}"):
                pool, edge = self._pool(count - done)
                points = self._data.points(pool)
                cutoff = Cutoff(radius) if edge is None or edge.distance <= radius else edge
                step = farthest_first(self._data.metric, points, pool.scores, count - done, cutoff)
                parts.append(pool[step.picks].scored(step.gaps))
                done += len(step.picks)
                if len(step.picks):
                    self._add(points[step.picks], step.gaps[0])
                finished = done == count or cutoff is not edge
        return Rows.concat(parts)

    def measure(self) -> tuple[Coverage, Rows]:
        """The coverage of everything picked, and the row that would be picked next, if any."""
        assignment = self._assignment

        def tally(block: Block) -> tuple[Tally, Rows]:
            return Tally.of(assignment.offsets[-1], 0, *assignment.of(block)), _scouts(assignment, 1.0, 1, block)

        total, farthest = self._data.fold(tally, lambda a, b: (a[0].merge(b[0]), Rows.best_of(1, a[1], b[1])))
        return total.coverage(), farthest

    def _add(self, picks: Points, radius_before: float) -> None:
        so_far, old = self._assignment, self._picks
        step = self._data.broadcast(Newcomers.among(old, Centers(self._data.metric, picks), radius_before))
        self._picks = picks if old is None else np.concatenate([old, picks])
        offsets = (*so_far.offsets, so_far.offsets[-1] + len(picks))
        self._assignment = replace(so_far, steps=(*so_far.steps, step), offsets=offsets)

    def _pool(self, wanted: int) -> tuple[Rows, Cutoff | None]:
        """The first rows of the order, sorted for ties, and where they end if any row is left out."""
        data = self._data
        # Wide rows are dear to collect, so their pool stops at half the share.
        share = max(min(POOL_SHARE * data.n, WIDE_POOL_VALUES / data.row_values), POOL_SHARE * data.n / 2)
        share = min(share, POOL_PER_PICK * max(wanted, 300))
        size = min(int(0.8 * data.collect_limit), max(MIN_POOL, int(share)))
        size = max(1, size) if self._assignment.steps else 1
        while (found := self._about(size)) is None:
            size //= 2
        pool, is_everything = found[0].in_tie_order(), found[1]
        if is_everything:
            return pool, None
        return pool, Cutoff(pool.scores.min(), int(np.flatnonzero(pool.scores == pool.scores.min())[-1]) + 1)

    def _about(self, size: int) -> tuple[Rows, bool] | None:
        """About `size` rows from the head of the order, and whether no row is left. None if they do not fit."""
        data, count = self._data, min(size, SCOUTS)
        # A thin sample of the order shows where its first `size` rows end.
        scouts = data.fold(partial(_scouts, self._assignment, count / size, count), partial(Rows.best_of, count))
        is_everything = len(scouts) < count
        if size == count:
            return scouts, is_everything
        wanted = data.broadcast(partial(_no_later_than, self._assignment, None if is_everything else scouts[-1:]))
        with Selection(data, wanted, data.collect_limit) as selection:
            return (selection.collect(), is_everything) if selection.fits else None


def _scouts(assignment: Assignment, rate: float, count: int, block: Block) -> Rows:
    _, running = assignment.of(block)
    sampled = running > 0 if rate >= 1 else (running > 0) & (uniform(remix(block.hashes, 1)) < rate)
    return block.best(count, running, np.flatnonzero(sampled))


def _no_later_than(assignment: Assignment, last: Rows | None, block: Block) -> Rows:
    _, running = assignment.of(block)
    wanted = running > (0 if last is None else last.scores[0])
    if last is not None and len(tied := np.flatnonzero(running == last.scores[0])):
        order = Rows.concat([block.rows(tied), last]).tie_order()
        wanted[tied[order[: np.flatnonzero(order == len(tied))[0]]]] = True
    return block.rows(wanted).scored(running[wanted]).merged()
