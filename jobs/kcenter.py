"""spark-submit jobs/kcenter.py INPUT -k K -o DIR"""

from kcenter_spark.cli import job


def program(run: "job.Run") -> None:
    from kcenter_spark.drivers.kcenter import kcenter

    run.fit(kcenter)


if __name__ == "__main__":
    job.main("kcenter", program)
