"""spark-submit jobs/generate.py -n N -d D -k K -o DIR"""

from kcenter_spark.cli import job


def program(run: "job.Run") -> None:
    from kcenter_spark.drivers.generate import generate
    from kcenter_spark.results import folder

    destination = run.destination()
    with destination.draft() as draft:
        result = generate(run.options, draft)
        folder.save(result, draft, folder.HIDDEN_SUMMARY)
    run.announce(result, destination)


if __name__ == "__main__":
    job.main("generate", program)
