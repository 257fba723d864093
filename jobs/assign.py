"""spark-submit jobs/assign.py INPUT --model DIR -o DIR"""

from kcenter_spark.cli import job


def program(run: "job.Run") -> None:
    from kcenter_spark.drivers.assign import assign

    run.apply(assign)


if __name__ == "__main__":
    job.main("assign", program)
