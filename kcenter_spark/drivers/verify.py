"""Whether a saved result's claims hold for this data. It trusts nothing but the rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kcenter_spark.drivers.saved import aligned_features, centers_of, inherit
from kcenter_spark.geometry.arrays import Features, Floats
from kcenter_spark.geometry.hashing import first_equal, row_hashes
from kcenter_spark.options import InputOptions
from kcenter_spark.results.result import Result, Summary
from kcenter_spark.solvers.certificate import Certificate, just_above
from kcenter_spark.spark.cells import weigh_cells
from kcenter_spark.spark.dataset import Dataset
from kcenter_spark.spark.lookup import look_up
from kcenter_spark.spark.measure import measure
from kcenter_spark.spark.witnesses import heaviest_load
from kcenter_spark.tables.decode import to_floats

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Check:
    name: str
    holds: bool
    detail: str


def input_options(summary: Summary, given: InputOptions, schema: pa.Schema) -> InputOptions:
    """Read the input as the job did. Rows that it skipped are skipped again, and n shows any others."""
    invalid = "skip" if summary.skipped_rows else given.invalid
    return replace(inherit(summary, given, schema), keep=(), weight=given.weight or summary.weight, invalid=invalid)


def verify(data: Dataset, model: Result) -> list[Check]:
    summary, centers = model.summary, centers_of(model)
    features = aligned_features(summary, centers, data.columns.features)
    checks = [_equal("n", summary.n, data.n), _equal("k", summary.k, centers.num_rows)]
    if summary.job != "kmeans":
        with data.round("find centers"):
            checks += _centers_are_rows(data, centers, features)
    if _any_unusable(data, features):
        return [*checks, Check("centers", False, f"a center is not a point under {summary.metric}")]
    with data.round("measure"):
        checks += _coverage(data, summary, centers, features)
    if summary.job != "kmeans":
        with data.round("check certificate"):
            checks += _bound(data, summary, model.certificate, centers.num_rows)
    return checks


def _equal(name: str, claimed: object, found: float) -> Check:
    holds = isinstance(claimed, int | float) and math.isclose(
        claimed, found, rel_tol=0 if isinstance(found, int) else TOLERANCE
    )
    return Check(name, holds, f"{found:,.12g}" if holds else f"the result says {claimed}, but it is {found:.12g}")


def _none_of(name: str, wrong: np.ndarray, good: str, bad: str) -> Check:
    return Check(
        name, not wrong.any(), f"{bad} (number {wrong.argmax()}; {wrong.sum():,} in all)" if wrong.any() else good
    )


def _numbers(table: pa.Table, name: str) -> Floats:
    return to_floats(table.column(name).combine_chunks()).astype(np.float64)


def _any_unusable(data: Dataset, features: Features) -> bool:
    found = data.metric.unusable(features)
    return found is not None and bool(found[0].any())


def _centers_are_rows(data: Dataset, centers: pa.Table, features: Features) -> Iterator[Check]:
    found = look_up(data, features)
    is_picked = (
        _numbers(centers, "is_start") == 0 if "is_start" in centers.column_names else np.ones(len(features), bool)
    )
    if found.ids is not None and "id" in centers.column_names:
        pairs = zip(centers.column("id").to_pylist(), found.ids.to_pylist(), strict=True)
        wrong = np.array([str(claimed) != str(actual) for claimed, actual in pairs])
        yield _none_of("ids", wrong & is_picked, "each center has its row's id", "a center's id is not that of its row")
    yield _none_of("centers", (found.counts == 0) & is_picked, "each is an input row", "a center is not an input row")


def _coverage(data: Dataset, summary: Summary, centers: pa.Table, features: Features) -> Iterator[Check]:
    if summary.job == "kmeans":
        cells = weigh_cells(data, data.metric.embed(features))
        coverage = cells.coverage
        yield _equal("cost", summary.cost, cells.cost)
    else:
        coverage = measure(data, data.metric.embed(features), summary.z)
    yield _equal("radius", summary.radius, coverage.radius)
    wrong = _numbers(centers, "size") != coverage.sizes
    yield _none_of("sizes", wrong, "each center has the rows that it claims", "a center's size is wrong")
    wrong = ~np.isclose(_numbers(centers, "radius"), coverage.radii, rtol=TOLERANCE, atol=0)
    yield _none_of("radii", wrong, "each center has the radius that it claims", "a center's radius is wrong")


def _bound(data: Dataset, summary: Summary, stored: pa.Table | None, k: int) -> Iterator[Check]:
    """Each claim says that no `count` centers have a radius below `bound`."""
    claims = []
    if summary.lower_bound:
        claims.append((k, summary.lower_bound, f"no {k:,} centers can have a radius below {summary.lower_bound:,.12g}"))
    if summary.target_radius is not None:
        is_met = summary.radius is not None and summary.radius <= summary.target_radius
        yield Check("target", is_met, f"the radius is {'within' if is_met else 'beyond'} {summary.target_radius:,.12g}")
        if (least := summary.least_k or 1) > 1:
            claims.append((least - 1, just_above(summary.target_radius), f"fewer than {least:,} centers cannot do it"))
    if not claims:
        yield Check("certificate", True, "none is needed, as no bound is claimed")
    for count, bound, claim in claims:
        flaw = _flaw(data, summary, stored, count, bound)
        yield Check("certificate", flaw is None, f"{flaw}, so it is not shown that {claim}" if flaw else claim)


def _flaw(data: Dataset, summary: Summary, stored: pa.Table | None, k: int, bound: float) -> str | None:
    if stored is None or not stored.num_rows:
        return "there are no witnesses"
    features = aligned_features(summary, stored, data.columns.features)
    weights, counts = _numbers(stored, "weight"), _numbers(stored, "count")
    if not 0 < bound < math.inf:
        return "the bound is not a distance"
    if not ((weights >= 0) & (weights < 1e200)).all():
        return "a weight is negative or not finite"
    if not ((counts >= 1) & (counts == np.floor(counts))).all():
        return "a count is not a whole number of at least 1"
    if (first_equal(features, row_hashes(features, 0)) != np.arange(len(features))).any():
        return "a witness is listed twice"
    if (look_up(data, features).counts < counts).any():
        return "the input does not hold every witness as often as claimed"
    certificate = Certificate(bound, features, weights, counts.astype(np.int64))
    if heaviest_load(data, certificate) >= certificate.capacity(k, summary.z):
        return "the witnesses do not prove the bound"
    return None
