"""The nearest center of a saved result, for each row. One pass measures, and one writes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kcenter_spark.drivers.answer import summarise
from kcenter_spark.drivers.saved import aligned_features, centers_of
from kcenter_spark.geometry.centers import Centers
from kcenter_spark.results.result import Result
from kcenter_spark.spark.dataset import Dataset
from kcenter_spark.spark.measure import measure
from kcenter_spark.tables import arrow
from kcenter_spark.tables.decode import usable
from kcenter_spark.tables.table import NewColumns, RowOutput

FIELDS = (pa.field("center", pa.int32()), pa.field("distance", pa.float64()), pa.field("is_outlier", pa.bool_()))


@dataclass(frozen=True)
class Labeller:
    """The new columns of a batch. An unusable row stays, with nulls."""

    centers: Centers
    columns: tuple[str, ...]
    d: int
    outlier_radius: float | None

    def __call__(self, batch: pa.RecordBatch) -> list[pa.Array]:
        metric = self.centers.metric
        label, distance = np.full(batch.num_rows, -1, np.int32), np.zeros(batch.num_rows)
        for rows, features in usable(batch, self.columns, metric, self.d):
            label[rows], distance[rows] = self.centers.nearest(metric.embed(features))
        values = [label, distance] if self.outlier_radius is None else [label, distance, distance > self.outlier_radius]
        return [arrow.from_numpy(each, present=label >= 0) for each in values]


def added_fields(job: str) -> tuple[pa.Field, ...]:
    return FIELDS if job == "outliers" else FIELDS[:2]


def assign(data: Dataset, output: RowOutput, model: Result) -> Result:
    centers = _centers(data, model)
    with data.round("measure"):
        coverage = measure(data, centers.points, min(model.summary.z, data.n - 1))
    write_assignments(data, model, output)
    return Result(summarise(data, job="assign", k=len(centers), z=model.summary.z, radius=coverage.radius))


def write_assignments(data: Dataset, model: Result, output: RowOutput) -> None:
    summary = model.summary
    with data.round("assign"):
        outlier_radius = summary.radius if summary.job == "outliers" else None
        labeller = data.broadcast(Labeller(_centers(data, model), data.columns.features, data.d, outlier_radius))
        data.round.current.passes += 1
        data.table.write(NewColumns(added_fields(summary.job), lambda batch: labeller.value(batch)), output)


def _centers(data: Dataset, model: Result) -> Centers:
    return Centers(
        data.metric, data.metric.embed(aligned_features(model.summary, centers_of(model), data.columns.features))
    )
