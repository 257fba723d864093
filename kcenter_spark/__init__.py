"""k representatives of data too large for one machine, on Spark."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kcenter_spark.errors import InputError, KCenterError
    from kcenter_spark.ml.estimators import FarthestFirst, KCenter, LshKMeans
    from kcenter_spark.ml.models import FarthestFirstModel, KCenterModel, LshKMeansModel
    from kcenter_spark.spark.partitioner import LshPartitioner

__version__ = "0.1.0"
__all__ = [
    "FarthestFirst",
    "FarthestFirstModel",
    "InputError",
    "KCenter",
    "KCenterError",
    "KCenterModel",
    "LshKMeans",
    "LshKMeansModel",
    "LshPartitioner",
]


def __getattr__(name: str) -> Any:
    """Names are imported on first use, so that `--help` and the executors import no more than they need."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = {"Error": "errors", "Model": "ml.models", "Partitioner": "spark.partitioner", "": "ml.estimators"}
    module = next(module for ending, module in homes.items() if name.endswith(ending))
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
