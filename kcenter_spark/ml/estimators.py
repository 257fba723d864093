"""Estimators. They use the caller's session as it is, and leave nothing cached in it."""

from abc import abstractmethod
from typing import Any

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable, MLWriter
from pyspark.sql import DataFrame

from kcenter_spark import options as checked
from kcenter_spark.drivers.kcenter import kcenter
from kcenter_spark.drivers.kmeans import kmeans
from kcenter_spark.drivers.outliers import outliers
from kcenter_spark.drivers.saved import inherit
from kcenter_spark.drivers.select import Start, select
from kcenter_spark.drivers.threshold import threshold
from kcenter_spark.errors import InputError
from kcenter_spark.ml.models import FarthestFirstModel, KCenterModel, LshKMeansModel, ResultModel
from kcenter_spark.ml.params import FarthestFirstParams, KCenterParams, KMeansParams, SharedParams
from kcenter_spark.results.result import Result
from kcenter_spark.spark.dataset import open_dataset
from kcenter_spark.tables.frame import FrameTable


class DriverEstimator(Estimator[Any], SharedParams, DefaultParamsReadable[Any], DefaultParamsWritable):
    MODEL: type[ResultModel]

    @abstractmethod
    def _plan(self) -> tuple[Any, checked.RunOptions]:
        """The driver and its options."""

    def _columns(self, table: FrameTable) -> checked.InputOptions:
        return self._input_options()

    def _fit(self, dataset: DataFrame) -> ResultModel:
        (driver, options), table = self._plan(), FrameTable(dataset)
        with open_dataset(table, self._columns(table), options) as data:
            result: Result = driver(data, options)
        model = self._copyValues(self.MODEL(result, dataset))
        model._own_metric = self._own_metric
        return model._set(distanceMeasure=result.summary.metric)


class KCenter(DriverEstimator, KCenterParams):
    """The job `kcenter`. With `numOutliers` it is `outliers`; with only `opt` or `epsilon`, `threshold`."""

    MODEL = KCenterModel

    def _plan(self) -> tuple[Any, checked.RunOptions]:
        guess, size = (
            self._given(opt="opt", epsilon="epsilon"),
            self._given(k="k", radius="radius", sample_rate="sampleRate"),
        )
        if self._value("numOutliers") is not None:
            return outliers, checked.OutlierOptions(**size | guess | self._given(z="numOutliers", effort="effort"))
        if "opt" in guess or "epsilon" in guess:
            return threshold, checked.ThresholdOptions(**guess | self._given(k="k", sample_rate="sampleRate"))
        return kcenter, checked.KCenterOptions(**size | self._given(effort="effort"))


class FarthestFirst(DriverEstimator, FarthestFirstParams):
    """The job `select`. `start` is an earlier model, or a DataFrame of rows already chosen."""

    MODEL = FarthestFirstModel

    def __init__(self, *, start: ResultModel | DataFrame | None = None, **values: Any) -> None:
        super().__init__(**values)
        self._start = start

    def setStart(self, start: ResultModel | DataFrame | None) -> "FarthestFirst":
        self._start = start
        return self

    def write(self) -> MLWriter:
        if self._start is not None:
            raise InputError(
                "The start is data, and would not be saved. Save the fitted model, or call setStart(None)."
            )
        return super().write()

    def _columns(self, table: FrameTable) -> checked.InputOptions:
        options = self._input_options()
        return (
            inherit(self._start.result.summary, options, table.schema)
            if isinstance(self._start, ResultModel)
            else options
        )

    def _plan(self) -> tuple[Any, checked.RunOptions]:
        def driver(data: Any, options: checked.SelectOptions) -> Result:
            if isinstance(self._start, ResultModel):
                return select(data, options, Start.of_result(self._start.result, data))
            return select(data, options, None if self._start is None else Start.of_table(FrameTable(self._start), data))

        return driver, checked.SelectOptions(**self._given(k="k", fraction="fraction", radius="radius"))


class LshKMeans(DriverEstimator, KMeansParams):
    """The job `kmeans`, in place of MLlib's `KMeans`."""

    MODEL = LshKMeansModel

    def _plan(self) -> tuple[Any, checked.RunOptions]:
        checked.check_has_means(self._value("distanceMeasure"))
        values = self._given(k="k", max_iter="maxIter", bicriteria="bicriteria")
        least_move = self._value("tol") if self.isSet("tol") else None
        return kmeans, checked.KMeansOptions(
            **values, least_move=least_move, lsh=checked.LshOptions.parse(self._value("lsh"))
        )
