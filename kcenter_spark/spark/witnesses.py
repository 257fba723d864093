"""The pass that weighs a certificate's witnesses against every row."""

from kcenter_spark.geometry.centers import Centers
from kcenter_spark.solvers.certificate import Certificate, just_below
from kcenter_spark.spark.dataset import Dataset


def heaviest_load(data: Dataset, certificate: Certificate) -> float:
    """The most witness weight that any one row has strictly closer than the bound."""
    witnesses = Centers(data.metric, data.metric.embed(certificate.features))
    radius, weights = just_below(certificate.bound), certificate.weights
    return data.fold(lambda block: float(witnesses.weight_within(block.points, radius, weights).max()), max)
