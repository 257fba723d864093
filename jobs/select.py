"""spark-submit jobs/select.py INPUT -k K -o DIR"""

from kcenter_spark.cli import job


def program(run: "job.Run") -> None:
    from kcenter_spark.drivers.select import Start, select
    from kcenter_spark.results import folder

    if not run.request.get("start"):
        run.fit(select)
    elif folder.has_centers(run.path("start")):
        earlier = folder.load(run.path("start"))
        run.fit(lambda data, options: select(data, options, Start.of_result(earlier, data)), earlier)
    else:
        table = run.start_table()
        run.fit(lambda data, options: select(data, options, Start.of_table(table, data)))


if __name__ == "__main__":
    job.main("select", program)
