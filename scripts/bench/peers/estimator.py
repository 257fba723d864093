"""Not a peer: our own estimator in a user's program. `--variant` is the job that it stands for.

With ",filtered" after that, a condition that keeps every row sends the input through Spark's reader.
With ",uncached", it runs as on a Spark Connect server that refuses to cache.
"""

from typing import Any

from pyspark.sql import SparkSession

from kcenter_spark import FarthestFirst, KCenter, LshKMeans
from scripts.bench.peers import common


def estimator_for(job: str, k: int, z: int, metric: str = "euclidean") -> Any:
    shared = {"k": k, "distanceMeasure": metric}
    return {
        "kcenter": KCenter(effort="none", **shared),
        "threshold": KCenter(epsilon=0.1, **shared),
        "outliers": KCenter(numOutliers=z, effort="none", **shared),
        "select": FarthestFirst(**shared),
        "kmeans": LshKMeans(**shared),
    }[job]


def main() -> None:
    given = common.arguments()
    job, _, route = given.variant.partition(",")
    estimator = estimator_for(job, given.k, given.z, given.metric)
    if route == "uncached":
        from kcenter_spark.engine.connect.engine import ConnectEngine

        ConnectEngine.can_keep = False
    frame = SparkSession.builder.getOrCreate().read.parquet(given.input)
    model = estimator.fit(frame.where("id >= 0") if route == "filtered" else frame)
    common.report(**common.of_summary(vars(model.result.summary)))


if __name__ == "__main__":
    main()
