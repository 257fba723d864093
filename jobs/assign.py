"""spark-submit jobs/assign.py INPUT --model DIR -o DIR"""

from kcenter_spark.cli import job


def program(run: "job.Run") -> None:
    from kcenter_spark.drivers.assign import added_fields, assign
    from kcenter_spark.results import folder

    model = folder.load(run.path("model"))
    run.produce(lambda data, output: assign(data, output, model), added_fields(model.summary.job), model)


if __name__ == "__main__":
    job.main("assign", program)
