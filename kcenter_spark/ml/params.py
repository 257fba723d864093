"""The parameters of the estimators and their models, under MLlib's names where it has one."""

from collections.abc import Callable
from typing import Any

from pyspark.ml.param import Param, Params, TypeConverters

from kcenter_spark.errors import InputError
from kcenter_spark.geometry.custom import name_of
from kcenter_spark.options import METRICS, InputOptions, parse_size


def _param(name: str, doc: str, convert: Callable[[Any], Any] = TypeConverters.identity) -> "Param[Any]":
    return Param(Params._dummy(), name, doc, convert)


class SharedParams(Params):
    """Each parameter has MLlib's accessors: `getFeaturesCol()`, `setFeaturesCol(value)` and so on."""

    featuresCol = _param("featuresCol", "an array, Vector or binary column", TypeConverters.toString)
    featuresCols = _param("featuresCols", "numeric columns, in place of featuresCol", TypeConverters.toListString)
    predictionCol = _param("predictionCol", "the new column for each row's center", TypeConverters.toString)
    distanceCol = _param(
        "distanceCol", "the new column for the distance to it, or '' for none", TypeConverters.toString
    )
    distanceMeasure = _param("distanceMeasure", f"{', '.join(METRICS)}, or a function of two matrices")
    handleInvalid = _param("handleInvalid", "error, or skip: such rows get null predictions", TypeConverters.toString)
    k = _param("k", "the number of centers", TypeConverters.toInt)
    seed = _param("seed", "the same rows and seed give the same centers", TypeConverters.toInt)
    maxCollect = _param("maxCollect", "the most that one collect may bring to the driver, such as '512MB'")

    DEFAULTS: dict[str, Any] = {}

    def __init__(self, **values: Any) -> None:
        super().__init__()
        self._own_metric: Any = None
        self._setDefault(
            featuresCol="features", predictionCol="prediction", distanceCol="distance", distanceMeasure="euclidean"
        )
        self._setDefault(handleInvalid="error", seed=0, maxCollect="512MB", **self.DEFAULTS)
        self.setParams(**values)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in dir(cls):
            if isinstance(getattr(cls, name, None), Param):
                suffix = name[0].upper() + name[1:]
                setattr(cls, f"get{suffix}", lambda self, name=name: self._value(name))
                setattr(cls, f"set{suffix}", lambda self, value, name=name: self.setParams(**{name: value}))

    def setParams(self, **values: Any) -> Any:
        if unknown := [name for name in values if not self.hasParam(name)]:
            raise TypeError(
                f"{type(self).__name__} has no parameter {unknown[0]!r}. "
                f"It has {', '.join(each.name for each in self.params)}."
            )
        metric = values.get("distanceMeasure")
        if metric is not None and metric not in METRICS:
            # Only the name is a parameter, so only the name is saved, and loading it never brings the function back.
            self._own_metric, values["distanceMeasure"] = metric, metric if isinstance(metric, str) else name_of(metric)
        return self._set(**values)

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.hasParam(name) and self.isDefined(name) else None

    def _given(self, **names: str) -> dict[str, Any]:
        """Options by the drivers' names, from those of these parameters that have a value."""
        values = {option: self._value(name) for option, name in names.items()}
        values |= {"seed": self._value("seed"), "max_collect": parse_size(str(self._value("maxCollect")))}
        return {option: value for option, value in values.items() if value is not None}

    def _input_options(self) -> InputOptions:
        metric = self._value("distanceMeasure")
        if metric not in METRICS and ":" in metric:
            if self._own_metric is None:
                raise InputError(
                    f"This was saved with a function of your own, {metric!r}. Name it again with setDistanceMeasure."
                )
            metric = self._own_metric
        return InputOptions(
            features=tuple(self._value("featuresCols") or [self._value("featuresCol")]),
            id=self._value("idCol"),
            metric=metric if self.isSet("distanceMeasure") else None,
            keep=tuple(self._value("keepCols") or ()),
            weight=self._value("weightCol") or None,
            invalid=self._value("handleInvalid"),
        )


class RowChoiceParams(SharedParams):
    idCol = _param("idCol", "the column that names each row", TypeConverters.toString)
    keepCols = _param("keepCols", "input columns to carry into the centers", TypeConverters.toListString)
    radius = _param("radius", "in place of k: as few centers as leave no row beyond this", TypeConverters.toFloat)


class KCenterParams(RowChoiceParams):
    numOutliers = _param("numOutliers", "rows that may be left out: a count, or a share such as '0.5%'")
    outlierCol = _param("outlierCol", "the new column that marks outliers, with numOutliers", TypeConverters.toString)
    effort = _param("effort", "none, normal or high", TypeConverters.toString)
    sampleRate = _param("sampleRate", "a probability, or 'paper'")
    opt = _param("opt", "the best radius, if it is known", TypeConverters.toFloat)
    epsilon = _param("epsilon", "guess the best radius in steps of 1 + epsilon", TypeConverters.toFloat)

    DEFAULTS = {"effort": "normal", "outlierCol": "is_outlier"}


class FarthestFirstParams(RowChoiceParams):
    fraction = _param("fraction", "in place of k: a share of the rows")


class KMeansParams(SharedParams):
    maxIter = _param("maxIter", "the most Lloyd passes", TypeConverters.toInt)
    tol = _param("tol", "if set, stop once no center moves farther than this", TypeConverters.toFloat)
    weightCol = _param("weightCol", "each row's weight in the cost", TypeConverters.toString)
    bicriteria = _param("bicriteria", "return the paper's answer, before its reduction to k", TypeConverters.toBoolean)
    lsh = _param("lsh", "the paper's parameters, such as 't=2,l=6,w=10'", TypeConverters.toString)
    initMode = _param("initMode", "accepted for MLlib's sake, and unused", TypeConverters.toString)
    initSteps = _param("initSteps", "accepted for MLlib's sake, and unused", TypeConverters.toInt)
    solver = _param("solver", "accepted for MLlib's sake, and unused", TypeConverters.toString)
    maxBlockSizeInMB = _param("maxBlockSizeInMB", "accepted for MLlib's sake, and unused", TypeConverters.toFloat)

    DEFAULTS = {
        "k": 2,
        "maxIter": 20,
        "tol": 1e-4,
        "bicriteria": False,
        "lsh": "",
        "initMode": "k-means||",
        "initSteps": 2,
        "solver": "auto",
        "maxBlockSizeInMB": 0.0,
    }
