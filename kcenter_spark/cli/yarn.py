"""YARN's cluster mode, where the driver runs elsewhere and outlives spark-submit.

The job leaves its last words in a file in the user's Hadoop home folder, and Hadoop's own command
line classes, which ship with Spark, fetch it.
"""

import os
import re
import subprocess
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kcenter_spark.cli import events

FILES = ("org.apache.hadoop.fs.FsShell",)
APPLICATIONS = ("org.apache.hadoop.yarn.client.cli.ApplicationCLI", "application")
APPLICATION_ID = re.compile(r"application_\d+_\d+")


@dataclass(frozen=True)
class RemoteDriver:
    spark_home: Path
    settings: Mapping[str, str]
    output: str | None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def last_words(self) -> list[str]:
        file = events.outcome_file(self.token)
        lines = (self._hadoop(FILES, "-cat", file) or "").splitlines()
        if lines:
            self._remove(file)
        return lines

    def stop(self, application: str | None) -> bool:
        """Whether the application is known to have ended."""
        if application and self._hadoop(APPLICATIONS, "-kill", application) is None:
            return False
        leftovers = [events.outcome_file(self.token)]
        if self.output:
            parent, slash, _ = self.output.rstrip("/").rpartition("/")
            leftovers.append(re.sub(r"([\\{}\[\]*?])", r"\\\1", parent) + f"{slash}.*.draft-{self.token}")
        self._remove(*leftovers)
        return True

    def _remove(self, *paths: str) -> None:
        self._hadoop(FILES, "-rm", "-r", "-f", "-skipTrash", *paths)

    def _hadoop(self, tool: tuple[str, ...], *words: str) -> str | None:
        """What the tool prints, or None if it fails."""
        prefix = "spark.hadoop."
        options = [
            f"-D{key.removeprefix(prefix)}={value}" for key, value in self.settings.items() if key.startswith(prefix)
        ]
        command = [str(self.spark_home / "bin" / "spark-class"), *tool, *options, *words]
        environment = os.environ | {"SPARK_HOME": str(self.spark_home)}
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=False, start_new_session=True
        )
        return None if done.returncode else done.stdout
