import os
import shutil
import subprocess
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pytest

from tests import oracles

MARKUP = "<script>document.title='run'</script><img src=x>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = Counter(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.update(
            [tag, *(f"{name}={value}" for name, value in attributes if name in ("class", "id")), *dict(attributes)]
        )

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(jobs):
    places = np.r_[oracles.blobs(800, 2, 5, spread=20), [[80, 170], [-70, -150]]]
    table = pa.table(
        {"id": [f"{MARKUP}{row}" for row in range(802)], "lat": places[:, 0], f"lon {MARKUP}": places[:, 1]}
    )
    options = ("--id", "id", "--features", "lat,lon*", "--metric", "haversine", "--keep", "lon*", "--effort", "none")
    return jobs.run("outliers", jobs.write(table), "-k", 5, "-z", 2, "--report", *options).path / "report.html"


def check(page):
    assert (page.tags["class=center"], page.tags["class=outlier"], page.tags["circle"]) == (6, 2, 806)
    assert all(page.tags[f"id={name}"] for name in ("points", "curve", "bound", "sizes", "centers", "rounds"))
    assert not any(page.tags[name] for name in ("script", "img", "link", "src", "href"))
    assert MARKUP in page.text


def test_the_page_stands_alone_and_users_text_stays_text(report):
    check(Page(report.read_text()))


@pytest.mark.skipif(not shutil.which("chromium") and not os.environ.get("CI"), reason="needs Chromium")
def test_chromium_builds_the_same_page(report, tmp_path):
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += [f"--user-data-dir={tmp_path / 'browser'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    check(
        Page(
            subprocess.run(
                ["chromium", *flags, "--dump-dom", report.as_uri()],
                capture_output=True,
                text=True,
                check=True,
                timeout=120,
            ).stdout
        )
    )


def test_its_size_does_not_grow_with_n(jobs):
    small, large = (
        jobs.fit("select", oracles.blobs(n, 6, 5), "-k", 9, "--report").path / "report.html" for n in (8_000, 160_000)
    )
    assert large.stat().st_size < 1.1 * small.stat().st_size < 500_000


@pytest.mark.parametrize(
    ("job", "points"),
    [
        (("kmeans", "-k", 1), np.ones((1, 5))),
        (("select", "-k", 3), np.arange(9.0)[:, None]),
        (("select", "-k", 3, "--metric", "tanimoto"), np.eye(8)),
        (("outliers", "-k", 1, "-z", 9), np.eye(3)),
        (("partition",), np.eye(3)),
    ],
)
def test_odd_shapes_are_drawn(jobs, job, points):
    html = (jobs.fit(job[0], points, *job[1:], "--report").path / "report.html").read_text()
    assert "Rounds" in html
    assert '"nan"' not in html
