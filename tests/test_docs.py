"""The `sh` and `python` examples in the README and the manual, run in order."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PATH_OPTIONS = ("-o", "--model", "--start")


def run_command(jobs, line):
    program, job, *words = shlex.split(line, comments=True)
    assert program == "kcenter-spark"
    # The JVM has its own working folder.
    words = [
        str(jobs.folder / word) if before in PATH_OPTIONS or (before is None and job != "generate") else word
        for before, word in zip([None, *words], words, strict=False)
    ]
    if "-o" in words:
        place = words.index("-o")
        return jobs.run(job, *words[:place], *words[place + 2 :], output=words[place + 1])
    return jobs.run(job, *words)


def test_the_examples_run(jobs, monkeypatch):
    monkeypatch.chdir(jobs.folder)
    (jobs.folder / "stores.csv").write_text("Name;Lat;Lon\nA;48,14;11,58\nB;48,37;10,9\nC;52,52;13,4\n")
    names, examples = {}, 0
    for page in PAGES:
        for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            examples += 1
            if language == "python":
                exec(re.sub(r'(parquet|save|Model\.load)\("', rf'\1("{jobs.folder}/', code), names)
            else:
                assert all(run_command(jobs, line).said for line in code.replace("\\\n", " ").splitlines())
    assert examples >= 7


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert not [
        target
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
        if not (page.parent / target).exists()
    ]
