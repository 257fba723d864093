"""Using a saved result on a table: its settings carry over, and its points line up with the table's."""

from dataclasses import replace

import pyarrow as pa

from kcenter_spark.errors import InputError
from kcenter_spark.geometry.arrays import Features
from kcenter_spark.geometry.catalog import latitude_first
from kcenter_spark.geometry.custom import name_of
from kcenter_spark.options import METRICS, InputOptions
from kcenter_spark.results.result import Result, Summary, stored_features
from kcenter_spark.tables.columns import matching


def centers_of(model: Result) -> pa.Table:
    if model.centers is None or not model.centers.num_rows:
        raise InputError(
            f"The saved `{model.summary.job}` result has no centers. Give the folder of a job that finds some."
        )
    return model.centers


def inherit(summary: Summary, given: InputOptions, schema: pa.Schema) -> InputOptions:
    asked = name_of(given.metric) if callable(given.metric) else getattr(given.metric, "name", given.metric)
    if asked is None and summary.metric not in METRICS:
        raise InputError(
            f"The saved result uses a function of your own, {summary.metric!r}, and a result never causes code to run. "
            "If you trust that function, name it again with --metric."
        )
    if asked is not None and asked != summary.metric:
        raise InputError(f"The saved result uses the metric {summary.metric}, not {asked}. Leave out --metric.")

    def if_present(name: str | None) -> str | None:
        return name if name is not None and matching(schema.names, name) else None

    return replace(
        given,
        features=given.features or tuple(summary.features),
        id=given.id or if_present(summary.id),
        weight=given.weight or if_present(summary.weight),
        metric=given.metric or summary.metric,
        d=summary.d,
    )


def aligned_features(summary: Summary, stored: pa.Table, columns: tuple[str, ...]) -> Features:
    """Stored points, with their coordinates in the order of the table's feature columns."""
    features = stored_features(stored, summary.d)
    if len(columns) > 1 and sorted(columns) == sorted(summary.features):
        return features.take([summary.features.index(name) for name in columns], axis=1)
    if summary.metric == "haversine" and latitude_first(columns) != latitude_first(summary.features):
        return features.take([1, 0], axis=1)
    return features
