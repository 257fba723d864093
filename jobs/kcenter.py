"""spark-submit jobs/kcenter.py INPUT -k K -o DIR"""

from kcenter_spark.cli import job
from kcenter_spark.cli.run import Run
from kcenter_spark.drivers.kcenter import kcenter


def program(run: Run) -> None:
    run.fit(kcenter)


if __name__ == "__main__":
    job.main("kcenter", program)
