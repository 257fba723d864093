"""`kcenter-spark COMMAND`: check the arguments, then run jobs/COMMAND.py through spark-submit."""

import sys
from functools import partial
from typing import Any

import click

from kcenter_spark import __version__
from kcenter_spark.cli import events, submit
from kcenter_spark.cli.commands import COMMANDS, Request, key_value_pairs
from kcenter_spark.cli.launch import launch
from kcenter_spark.errors import KCenterError

LAUNCH = [
    click.Option(
        ["--master"], metavar="URL", help="Where to run. [default: the site's Spark configuration, else local[*]]"
    ),
    click.Option(["--deploy-mode"], type=click.Choice(["client", "cluster"]), help="Where the driver runs."),
    click.Option(
        ["--profile"], metavar="NAME|FILE", help="Spark settings: local, standalone, yarn, or a file of your own."
    ),
    click.Option(["--conf"], metavar="KEY=VALUE", multiple=True, help="A Spark setting. It wins over all others."),
    click.Option(["--dry-run"], is_flag=True, help="Print the spark-submit line, and run nothing."),
]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__)
def main() -> None:
    """k representatives of data too large for one machine, with a proof of their quality."""


def _run(
    name: str,
    master: str | None,
    deploy_mode: str | None,
    profile: str | None,
    conf: tuple[str, ...],
    dry_run: bool,
    **typed: Any,
) -> None:
    try:
        submission = submit.prepare(Request(name, typed), master, deploy_mode, profile, key_value_pairs("--conf", conf))
        if dry_run:
            click.echo(submission.shell_line())
            return
        submit.require_java(submit.spark_home())
        sys.exit(launch(submission, events.print_plainly))
    except KCenterError as error:
        events.print_plainly("error", str(error))
        sys.exit(error.exit_status)


for _name, _command in COMMANDS.items():
    main.add_command(
        click.Command(_name, params=[*_command.params, *LAUNCH], help=_command.help, callback=partial(_run, _name))
    )
