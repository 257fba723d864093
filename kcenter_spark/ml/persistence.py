"""A saved model is a job's result folder, plus pyspark.ml's `metadata/`."""

from typing import Any

from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWriter

from kcenter_spark.errors import InputError
from kcenter_spark.results import folder
from kcenter_spark.results.destination import Destination
from kcenter_spark.tables.hadoop import HadoopPath


class ModelWriter(MLWriter):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self._model = model

    def save(self, path: str) -> None:
        # MLWriter's own `save` deletes the old folder before it writes the new one.
        with Destination(HadoopPath(self.sc, str(path)), self.shouldOverwrite).draft() as draft:
            folder.save(self._model.result, draft)
            DefaultParamsWriter.saveMetadata(self._model, str(draft), self.sc)


class ModelReader(MLReader[Any]):
    def __init__(self, kind: Any) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Any:
        saved = HadoopPath(self.sc, str(path))
        result = folder.load(saved)
        summary = result.summary
        if summary.job not in self._kind.JOBS:
            raise InputError(
                f"{path} holds a result of `{summary.job}`, "
                f"and {self._kind.__name__} takes {' or '.join(self._kind.JOBS)}."
            )
        model = self._kind(result)
        if (saved / "metadata").exists():
            metadata = DefaultParamsReader.loadMetadata(saved.literal_glob, self.sc)
            model._resetUid(metadata["uid"])
            DefaultParamsReader.getAndSetParams(model, metadata)
            return model
        columns = (
            {"featuresCol": summary.features[0]} if len(summary.features) == 1 else {"featuresCols": summary.features}
        )
        known = columns | {
            "distanceMeasure": summary.metric,
            "k": summary.k,
            "idCol": summary.id,
            "weightCol": summary.weight,
        }
        return model._set(**{name: value for name, value in known.items() if model.hasParam(name)})
