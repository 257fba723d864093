"""Not a peer: our own estimator in a user's program. `--variant` is the job that it stands for."""

from pyspark.sql import SparkSession

from kcenter_spark import FarthestFirst, KCenter, LshKMeans
from scripts.bench.peers import common


def main() -> None:
    given = common.arguments()
    shared = {"k": given.k, "distanceMeasure": given.metric}
    estimator = {
        "kcenter": KCenter(effort="none", **shared),
        "threshold": KCenter(epsilon=0.1, **shared),
        "outliers": KCenter(numOutliers=given.z, **shared),
        "select": FarthestFirst(**shared),
        "kmeans": LshKMeans(**shared),
    }[given.variant]
    summary = estimator.fit(SparkSession.builder.getOrCreate().read.parquet(given.input)).summary
    common.report(radius=summary.radius, **({"cost": summary.cost} if summary.cost else {}))


if __name__ == "__main__":
    main()
