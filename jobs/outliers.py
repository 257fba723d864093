"""spark-submit jobs/outliers.py INPUT -k K -z Z -o DIR"""

from kcenter_spark.cli import job


def program(run: "job.Run") -> None:
    from kcenter_spark.drivers.outliers import outliers

    run.fit(outliers)


if __name__ == "__main__":
    job.main("outliers", program)
