"""spark-submit jobs/assign.py INPUT --model DIR -o DIR"""

from kcenter_spark.cli import job
from kcenter_spark.cli.run import Run
from kcenter_spark.drivers.assign import assign


def program(run: Run) -> None:
    run.apply(assign)


if __name__ == "__main__":
    job.main("assign", program)
