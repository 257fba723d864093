"""spark-submit jobs/threshold.py INPUT -k K --opt R -o DIR"""

from kcenter_spark.cli import job
from kcenter_spark.cli.run import Run
from kcenter_spark.drivers.threshold import threshold


def program(run: Run) -> None:
    run.fit(threshold)


if __name__ == "__main__":
    job.main("threshold", program)
