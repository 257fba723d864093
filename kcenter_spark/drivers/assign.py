"""The nearest center of a saved result, for each row. One pass measures, and one writes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kcenter_spark.drivers.answer import summarise
from kcenter_spark.drivers.saved import aligned_features, centers_of
from kcenter_spark.geometry.centers import Centers
from kcenter_spark.geometry.metric import Metric
from kcenter_spark.results.result import Result
from kcenter_spark.spark.cells import weigh_cells
from kcenter_spark.spark.dataset import Dataset
from kcenter_spark.spark.measure import measure
from kcenter_spark.tables import arrow
from kcenter_spark.tables.decode import usable
from kcenter_spark.tables.fingerprints import shows_hex
from kcenter_spark.tables.output import RowOutput
from kcenter_spark.tables.table import NewColumns

FIELDS = (pa.field("center", pa.int32()), pa.field("distance", pa.float64()), pa.field("is_outlier", pa.bool_()))


@dataclass(frozen=True)
class Labeller:
    """The new columns of a batch. An unusable row stays, with nulls, unless `is_strict`."""

    centers: Centers
    columns: tuple[str, ...]
    d: int
    outlier_radius: float | None
    is_strict: bool

    @staticmethod
    def of(model: Result, metric: Metric, columns: tuple[str, ...], is_strict: bool = False) -> "Labeller":
        summary = model.summary
        centers = Centers(metric, metric.embed(aligned_features(summary, centers_of(model), columns)))
        return Labeller(centers, columns, summary.d, summary.radius if summary.job == "outliers" else None, is_strict)

    def __call__(self, batch: pa.RecordBatch) -> list[pa.Array]:
        metric = self.centers.metric
        if metric.reads_bits and arrow.is_text(batch[self.columns[0]].type):
            metric.text_is_hex = shows_hex(batch[self.columns[0]], self.d)
        label, distance = np.full(batch.num_rows, -1, np.int32), np.zeros(batch.num_rows)
        for rows, features in usable(batch, self.columns, metric, self.d, self.is_strict):
            label[rows], distance[rows] = self.centers.nearest(metric.embed(features))
        values = [label, distance] if self.outlier_radius is None else [label, distance, distance > self.outlier_radius]
        return [arrow.from_numpy(each, present=label >= 0) for each in values]


def added_fields(job: str) -> tuple[pa.Field, ...]:
    return FIELDS if job == "outliers" else FIELDS[:2]


def assign(data: Dataset, output: RowOutput, model: Result) -> Result:
    summary, centers = model.summary, Labeller.of(model, data.metric, data.columns.features).centers
    with data.round("measure"):
        cells = weigh_cells(data, centers.points) if summary.job == "kmeans" else None
        coverage = cells.coverage if cells else measure(data, centers.points, summary.z)
    write_assignments(data, model, output)
    return Result(
        summarise(data, job="assign", k=len(centers), z=summary.z, radius=coverage.radius, cost=cells and cells.cost)
    )


def write_assignments(data: Dataset, model: Result, output: RowOutput) -> None:
    with data.round("assign"):
        labeller = data.broadcast(Labeller.of(model, data.metric, data.columns.features))
        data.round.current.passes += 1
        new = NewColumns(added_fields(model.summary.job), lambda batch: labeller.value(batch))
        output.write(data.table, new, data.n + data.skipped_rows)
