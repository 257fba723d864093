"""Passes that weigh a certificate's witnesses against every row."""

from dataclasses import replace

from kcenter_spark.geometry.centers import Centers
from kcenter_spark.geometry.rows import Rows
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


def made_to_hold(data: Dataset, certificate: Certificate, k: int, z: int) -> tuple[Certificate | None, Rows | None]:
    """With its bound lowered until it holds on all rows, and the rows that lowered it. Its weights are whole."""
    witnesses = Witnesses(Centers(data.metric, data.metric.embed(certificate.features)), certificate.weights)
    wanted, capacity = certificate.bound / SHRINK, certificate.capacity(k, z)
    if capacity <= 0 or wanted <= 0:
        return None, None

    def check(block: Block) -> tuple[float, Chosen]:
        bound, heaviest = witnesses.provable(block.points, block.hashes, wanted, capacity)
        return bound, Chosen.of(block, heaviest, 1)

    bound, heaviest = data.fold(check, lambda a, b: (min(a[0], b[0]), a[1].merge(b[1])))
    return (replace(certificate, bound=bound * SHRINK) if bound > 0 else None), heaviest.distinct()
