"""From a request and the launch options to spark-submit's argument list."""

import importlib.util
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kcenter_spark.cli import settings
from kcenter_spark.cli.commands import Request
from kcenter_spark.errors import KCenterError

OLDEST_JAVA = 17
SECRET_KEY = re.compile(
    r"secret|passw|token|credential|(access|account|api|private|encryption)[._]?key|\.key$|\.sas\b", re.I
)


@dataclass(frozen=True)
class Submission:
    arguments: list[str]
    environment: dict[str, str]
    secrets: dict[str, str]
    """Settings whose values must not be shown."""

    def shell_line(self) -> str:
        """To paste into a shell. A secret stands as a variable that the shell must have."""
        hidden = {f"{key}={value}": key for key, value in self.secrets.items()}
        words = [
            f'{shlex.quote(hidden[word] + "=")}"${{{re.sub("[^A-Z0-9]", "_", hidden[word].upper())}:?}}"'
            if word in hidden
            else shlex.quote(word)
            for word in self.arguments
        ]
        return " ".join(["env", *(shlex.quote(f"{key}={value}") for key, value in self.environment.items()), *words])

    def redact(self, text: str) -> str:
        for value in self.secrets.values():
            text = text.replace(value, "*********")
        return text


def prepare(
    request: Request, master: str | None, deploy_mode: str | None, profile: str | None, conf: Mapping[str, str]
) -> Submission:
    home = spark_home()
    site = settings.site_settings(home)
    chosen = settings.read_profile(profile) if profile else {}
    chosen |= {
        key: value for key, value in (("spark.master", master), ("spark.submit.deployMode", deploy_mode)) if value
    }
    chosen |= conf
    master = (site | chosen).get("spark.master") or os.environ.get("MASTER") or "local[*]"
    chosen = settings.defaults_for(master, site) | chosen

    environment = {"SPARK_HOME": str(home), "PYSPARK_DRIVER_PYTHON": sys.executable}
    if settings.is_local(master):
        environment["PYSPARK_PYTHON"] = sys.executable
        environment["SPARK_LOCAL_IP"] = os.environ.get("SPARK_LOCAL_IP", "127.0.0.1")

    arguments = [str(home / "bin" / "spark-submit"), "--master", master, "--name", f"kcenter-spark {request.name}"]
    if "spark.app.name" in chosen:
        arguments[-1] = chosen.pop("spark.app.name")
    if mode := chosen.pop("spark.submit.deployMode", None):
        arguments += ["--deploy-mode", mode]
    chosen.pop("spark.master", None)
    for key, value in chosen.items():
        arguments += ["--conf", f"{key}={value}"]
    arguments += [str(settings.bundled("jobs") / f"{request.name}.py"), *request.arguments()]
    given = chosen | (request.get("read_option") or {})
    return Submission(
        arguments, environment, {key: value for key, value in given.items() if value and SECRET_KEY.search(key)}
    )


def spark_home() -> Path:
    if os.environ.get("SPARK_HOME"):
        home = Path(os.environ["SPARK_HOME"])
        if not (home / "bin" / "spark-submit").is_file():
            raise KCenterError(f"SPARK_HOME is {home}, which has no bin/spark-submit. Correct it, or unset it.")
        return home
    found = importlib.util.find_spec("pyspark")
    if found is None or found.origin is None:
        raise KCenterError("Spark was not found. Run `pip install pyspark`, or set SPARK_HOME.")
    return Path(found.origin).parent


def require_java(home: Path) -> None:
    if Path(os.environ.get("SPARK_CONF_DIR") or home / "conf", "spark-env.sh").is_file():
        return  # The site may name its own Java there.
    java_home = os.environ.get("JAVA_HOME")
    java = shutil.which(os.path.join(java_home, "bin", "java") if java_home else "java")
    # The release file answers at once, where `java -version` would start a JVM.
    release = Path(java).resolve().parents[1] / "release" if java else None
    version = re.search(r'JAVA_VERSION="(\d+)', release.read_text()) if release and release.is_file() else None
    is_too_old = version and int(version[1]) < OLDEST_JAVA and any(home.glob("jars/spark-core_*-[4-9].*"))
    if not java or is_too_old:
        raise KCenterError(
            f"Spark needs Java {OLDEST_JAVA} or 21: install one (such as openjdk-17-jre-headless) and set JAVA_HOME to it."
        )
