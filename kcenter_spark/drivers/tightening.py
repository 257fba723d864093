"""From within a factor 2 to within a few percent, for `kcenter` and `outliers` alike.

Guarantee: the best measured answer is kept, so whatever held before still holds, and a bound is
claimed only once it has been checked against all rows.
Rounds: search the reserve on the driver; survey all rows; repeat while that pays. Then the same
for the bound.
Memory: a reserve of at most about 2^16 + 8·sqrt(kn) rows, within --max-collect.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from kcenter_spark.drivers.answer import Answer
from kcenter_spark.drivers.paper_rounds import measured
from kcenter_spark.geometry.arrays import Indices
from kcenter_spark.geometry.centers import Centers
from kcenter_spark.geometry.rows import Rows
from kcenter_spark.solvers.bound_search import BoundSearch, balls_needed
from kcenter_spark.solvers.cover_search import CoverSearch, rims_of
from kcenter_spark.solvers.probes import BANDS
from kcenter_spark.solvers.reserve import Fit, Reserve, pair_work
from kcenter_spark.spark import collect
from kcenter_spark.spark.dataset import Dataset
from kcenter_spark.spark.measure import Coverage
from kcenter_spark.spark.survey import Findings, Survey
from kcenter_spark.spark.witnesses import rescaled_on_all_rows

WHOLE_INPUT_ROWS = 1 << 16
WHOLE_INPUT_VALUES = 1 << 21
SURVEY_ROWS = 20_000
SURVEY_VALUES = 1 << 21
COVERER_WORK = 4e8
MOST_OUTLIERS_IN_PROGRAM = 2000
TYPICAL_K = 100
MARGIN = 0.03
"""Weight to spare for the rows that a bound's search has not seen."""
RETRIES = 3
CLOSED = 1 + 1e-9
WORTHWHILE = 1.002


@dataclass(frozen=True)
class Effort:
    work: float
    """For the search on the driver, in the reserve's units. The bound gets a share more."""
    surveys: int
    """The most. Once passes cost more than the search, half as many."""
    patience: int
    proofs: int
    small_gap: float
    """A ratio of radius to bound that is not worth another pass."""


EFFORTS = {"normal": Effort(4e9, 10, 2, 1, 1.015), "high": Effort(3.2e10, 40, 6, 3, 1.002)}


def has_room(data: Dataset, k: int) -> bool:
    """Whether a survey, which brings a few rows for each center, fits in --max-collect."""
    return min(2 * k * (BANDS + 1), data.distinct_rows) <= data.collect_limit


class Tightening:
    def __init__(
        self, data: Dataset, z: int, known: Rows | None, centers: Rows, effort: str, guess_k: bool = False
    ) -> None:
        self._data, self._z, self._effort = data, z, EFFORTS.get(effort, EFFORTS["normal"])
        self._surveys, k = 0, TYPICAL_K if guess_k else len(centers)
        with data.round("gather the reserve"):
            is_small = effort != "none" and data.distinct_rows <= min(
                WHOLE_INPUT_ROWS, WHOLE_INPUT_VALUES // data.row_values
            )
            everything = collect.sample(data, data.n) if is_small else None
            if everything is None and known is None:
                known = collect.sample(data, min(data.collect_limit // 2, math.isqrt(k * data.n) + 1) or 1)
            self._is_whole = everything is not None
            self.reserve = Reserve(data.metric, (everything or known or centers).in_tie_order(), z)
            self.centers = self.reserve.add(centers)
        self._room = min(
            data.collect_limit, WHOLE_INPUT_ROWS + 8 * math.isqrt(k * data.n) + 4 * k * BANDS + len(self.reserve)
        )
        # A small problem runs out of things to try long before the work does.
        self._work = self._effort.work * min(1.0, max(0.01, data.distinct_rows / 3000 * min(1.0, (k + 10) / 50)))

    def is_closed(self, answer: Answer) -> bool:
        """Whether the bound leaves too little to gain."""
        gap = CLOSED if self._is_whole else self._effort.small_gap
        return answer.coverage.radius <= self._data.metric.times(
            answer.certificate.bound if answer.certificate else 0.0, gap
        )

    def recenter(self, times: int) -> Answer:
        """Move each center to the best row of its cluster, and keep the best measured answer."""
        best, centers, radius = None, self.centers, None
        if self._z > len(self.reserve) / 100 and not self._is_whole:
            # Until a survey gives it masses, the reserve cannot tell the radius, around which that survey's bands lie.
            radius = self._measured(centers).coverage.radius
        for attempt in range(times + 1):
            fit = self.reserve.fit(centers)
            coverage, findings = self._survey(fit, None, None if attempt else radius, wants_centers=attempt < times)
            if best is None or coverage.radius < best.coverage.radius:
                best, self.centers = Answer(self.reserve.rows[centers], coverage, None), centers
            if attempt == times or not len((chosen := findings.candidates[0]).rows):
                break
            clusters, first = np.unique(chosen.groups, return_index=True)
            centers = centers.copy()
            centers[clusters] = self.reserve.add(chosen.rows[first])
            if len(np.unique(centers)) < len(centers):
                break
        assert best is not None
        return best

    def shrink_radius(self, start: Answer, k: int) -> Answer:
        if self.is_closed(start):
            return start
        if not (self._is_whole or self._surveys):
            self._survey(self.reserve.fit(self.centers), None, start.coverage.radius)
        search = CoverSearch(self.reserve, self.centers, self._data.run.seed)
        if not self._is_whole:
            return self._prove(self._alternate(search, start), search, k)
        best = start
        for share in (0.3, 0.7):
            with self._data.round("search"):
                fit = search.shrink_radius(self.centers, share * self._work, least_step=0.0)
            self.centers = fit.centers
            if fit.radius < best.coverage.radius:
                best = self._prove(replace(self._measured(fit.centers), certificate=best.certificate), search, k)
            elif best is start:
                best = self._prove(best, search, k)
            if self.is_closed(best):
                break
        return best

    def cover(self, radius: float, start: Answer | None, searches: bool) -> Answer:
        """As few centers as can be found that leave at most z rows beyond `radius`."""
        data, best, centers = self._data, start, self.centers
        if not self._is_whole:
            self._survey(self.reserve.fit(centers), None, radius)
        search, stalls = CoverSearch(self.reserve, centers, data.run.seed), 0
        for step in range(self._effort.surveys if searches else 0):
            with data.round("search"):
                work = self._work if self._is_whole else self._work * 0.3 * 0.7**step
                centers = search.shrink_count(centers, radius, work)
            answer = self._completed(search, centers, radius)
            stalls = 0 if best is None or len(answer.centers) < len(best.centers) else stalls + 1
            best = answer if stalls == 0 else best
            if self._is_whole or stalls == self._effort.patience:
                break
        best = best or self._completed(search, centers, radius)
        if not searches or self._z > MOST_OUTLIERS_IN_PROGRAM:
            return best
        with data.round("weigh witnesses"):
            bounds = BoundSearch(self.reserve, search.hard, search.candidates)
            return replace(best, certificate=bounds.most_centers(radius, len(best.centers), self._work / 3))

    def _measured(self, centers: Indices) -> Answer:
        return measured(self._data, self.reserve.rows[centers], None, self._z)

    def _completed(self, search: CoverSearch, centers: Indices, radius: float) -> Answer:
        """With centers added until a pass shows that they are enough."""
        while True:
            centers = search.grown(centers, radius)
            self._data.require_room_for(len(centers))
            coverage, _ = self._survey(self.reserve.fit(centers), search, radius)
            if coverage.radius <= radius:
                return Answer(self.reserve.rows[centers], coverage, None)

    def _alternate(self, search: CoverSearch, best: Answer) -> Answer:
        centers, hope, stalls = self.centers, math.inf, 0
        # Later searches are shorter: they mostly mend what a survey found, and so disturb less.
        surveys = self._affordable_surveys(len(centers))
        decay = 0.08 ** (1 / surveys)
        for step in range(surveys):
            with self._data.round("search"):
                fit = search.shrink_radius(centers, 0.7 * self._work * (1 - decay) * decay**step, 0.002, hope)
            coverage, _ = self._survey(fit, search)
            centers, hope = fit.centers, fit.radius
            stalls = 0 if coverage.radius * WORTHWHILE < best.coverage.radius else stalls + 1
            if coverage.radius < best.coverage.radius:
                best = Answer(self.reserve.rows[centers], coverage, best.certificate)
            is_promising = fit.radius * 1.02 < best.coverage.radius
            if (
                self.is_closed(best)
                or len(self.reserve) > self._room
                or (stalls >= self._effort.patience and not is_promising)
            ):
                break
        return best

    def _affordable_surveys(self, k: int) -> int:
        n, most = self._data.n, self._effort.surveys
        each = COVERER_WORK + pair_work(self.reserve.points, n * min(k, 500), 8 * n)
        return int(np.clip(1.5 * self._effort.work / each, most // 2, most))

    def _survey(
        self, fit: Fit, search: CoverSearch | None, radius: float | None = None, wants_centers: bool = True
    ) -> tuple[Coverage, Findings]:
        data, reserve, k = self._data, self.reserve, len(fit.centers)
        self._surveys += 1
        radius = fit.radius if radius is None else radius
        rows = min(SURVEY_ROWS, SURVEY_VALUES // data.row_values, data.collect_limit // 2, self._room - len(reserve))
        witnesses = search.witnesses() if search and not self._is_whole else None
        pairs = data.n * (len(witnesses.weights) if witnesses else 1)
        scoring = pair_work(reserve.points, pairs, 0) + 1.5 * pairs
        survey = Survey(
            Centers(data.metric, reserve.points[fit.centers]),
            self._z,
            radius,
            per_stratum=int(np.clip(rows // (k * BANDS), 1, 64)),
            salt=100 + self._surveys,
            rims=(search.rims(fit, fit.radius) if search else rims_of(reserve, fit, radius)) if wants_centers else None,
            witnesses=witnesses,
            coverer_rate=COVERER_WORK / scoring,
        )
        with data.round("survey"):
            findings = survey.run(data)
            for chosen in findings.hard:
                reserve.add(chosen.distinct())
            candidates = [reserve.add(chosen.distinct()) for chosen in findings.candidates]
            if search:
                search.propose(np.concatenate([fit.centers, *candidates]))
            if self._z:
                reserve.calibrate(fit.centers, radius, findings.totals)
        return findings.tally.coverage(), findings

    def _prove(self, answer: Answer, search: CoverSearch, k: int) -> Answer:
        data, best = self._data, answer.certificate
        if self.is_closed(answer) or self._z > MOST_OUTLIERS_IN_PROGRAM:
            return answer
        bounds, high = BoundSearch(self.reserve, search.hard, search.candidates), answer.coverage.radius
        work, margin, wanted = (
            0.6 * self._work,
            1e-6 if self._is_whole else MARGIN * max(1, math.log(data.distinct_rows / len(self.reserve)) / 2),
            self._effort.proofs,
        )
        for _ in range(1 if self._is_whole else wanted + RETRIES):
            with data.round("weigh witnesses"):
                found = bounds.largest_bound(k, best.bound if best else 0.0, high, work, margin)
                if found is None:
                    break
                promised, (found, heaviest) = balls_needed(found, self._z), rescaled_on_all_rows(data, found)
            bounds.propose(self.reserve.add(heaviest))
            if (balls := balls_needed(found, self._z)) > k * (1 + 1e-8):
                best, wanted = found, wanted - 1
            else:
                high, margin, work = found.bound, promised / max(balls, 1) - 1, 0.2 * self._work
            if not wanted:
                break
        return replace(answer, certificate=best)
