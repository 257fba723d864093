"""spark-submit jobs/verify.py INPUT --model DIR"""

from kcenter_spark.cli import job


def program(run: "job.Run") -> None:
    from kcenter_spark.drivers.verify import input_options, verify
    from kcenter_spark.errors import KCenterError
    from kcenter_spark.results import folder

    model = folder.load(run.path("model"))
    table = run.table(model)
    with run.dataset(table, input_options(model.summary, run.request.input_options, table.schema)) as data:
        checks = verify(data, model)
    for check in checks:
        run.say(f"{'ok    ' if check.holds else 'FAILED'} {check.name}: {check.detail}")
    if failed := [f"{check.name}: {check.detail}" for check in checks if not check.holds]:
        remedy = "Check that this is the input that the job read, or run the job again."
        raise KCenterError("\n".join(["The result does not hold for this data.", *failed, remedy]))
    run.say("The result holds for this data.")


if __name__ == "__main__":
    job.main("verify", program)
