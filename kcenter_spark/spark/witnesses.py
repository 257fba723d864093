"""Passes that weigh a certificate's witnesses against every row."""

from dataclasses import replace

import numpy as np

from kcenter_spark.geometry.centers import Centers
from kcenter_spark.geometry.rows import Rows
from kcenter_spark.solvers.bound_search import BALL, rescaled
from kcenter_spark.solvers.certificate import SHRINK, Certificate, just_below
from kcenter_spark.solvers.probes import Witnesses
from kcenter_spark.spark.blocks import Block
from kcenter_spark.spark.choices import Chosen
from kcenter_spark.spark.dataset import Dataset


def heaviest_load(data: Dataset, certificate: Certificate) -> float:
    """The most witness weight that any one row has strictly closer than the bound."""
    witnesses = Centers(data.metric, data.metric.embed(certificate.features))
    radius, weights = just_below(certificate.bound), certificate.weights
    return data.fold(lambda block: float(witnesses.weight_within(block.points, radius, weights).max()), max)


def rescaled_on_all_rows(data: Dataset, certificate: Certificate) -> tuple[Certificate, Rows]:
    """As `rescaled`, and the rows that carried the heaviest loads."""
    witnesses = Witnesses(Centers(data.metric, data.metric.embed(certificate.features)), certificate.weights)
    radius = just_below(certificate.bound / SHRINK)

    def overloaded(block: Block) -> Chosen:
        rows = np.flatnonzero(witnesses.rows.weight_within(block.points, radius, witnesses.weights) > BALL)
        return Chosen.of(block, witnesses.best_coverers(block.points, block.hashes, radius, among=rows), 1)

    heaviest, loads = data.fold(overloaded, Chosen.merge), np.full(len(certificate.weights), float(BALL))
    loads[heaviest.groups] = -heaviest.rows.scores
    return rescaled(certificate, loads), heaviest.distinct()


def made_to_hold(data: Dataset, certificate: Certificate, k: int, z: int) -> Certificate | None:
    """With its bound lowered until it holds on all rows. Its weights must be whole."""
    witnesses = Witnesses(Centers(data.metric, data.metric.embed(certificate.features)), certificate.weights)
    wanted, capacity = certificate.bound / SHRINK, certificate.capacity(k, z)
    if capacity <= 0 or wanted <= 0:
        return None
    bound = data.fold(lambda block: witnesses.provable(block.points, wanted, capacity), min)
    return replace(certificate, bound=bound * SHRINK) if bound > 0 else None
