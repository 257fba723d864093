"""report.html: one page that needs no other file, and whose size does not grow with n."""

from collections import defaultdict
from dataclasses import dataclass
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from kcenter_spark.geometry.arrays import Floats, Indices, Mask
from kcenter_spark.results.result import Result
from kcenter_spark.results.wording import findings
from kcenter_spark.tables.decode import to_floats

WIDTH, HEIGHT = 920, 520
CHART_WIDTH, CHART_HEIGHT = 380, 170
MOST_BARS = 120
LISTED_CENTERS = 25
LISTED_COLUMNS = 8


@dataclass(frozen=True)
class Picture:
    """A sample of the rows and the centers, in two dimensions."""

    caption: str
    rows: Floats
    labels: Indices
    is_outlier: Mask
    centers: Floats
    center_numbers: Indices
    stretch: float
    """How much wider than high a unit is drawn."""
    has_axes: bool
    radii: Floats
    """radii[j - 1] is the sample's radius after j farthest-first picks."""


def render(result: Result, picture: Picture | None) -> str:
    summary = result.summary
    page: dict[str, Any] = {"summary": summary, "findings": findings(summary), "rounds": _rounds(summary.rounds)}
    if result.centers is not None:
        shown = result.centers.select(
            [name for name in result.centers.column_names if name != "features"][:LISTED_COLUMNS]
        )
        page |= {
            "listed": shown[:LISTED_CENTERS].to_pylist(),
            "sizes": _bars(to_floats(result.centers["size"].combine_chunks())),
        }
    if picture:
        page |= {"plot": _plot(result, picture), "curve": _curve(result, picture.radii)}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["cell"] = lambda value: (
        "" if value is None else f"{value:,.6g}" if isinstance(value, float) else str(value)[:60]
    )
    return environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8")).render(page)


def _plot(result: Result, picture: Picture) -> dict[str, Any]:
    # Far outliers would shrink everything else to a dot, so they are drawn at the frame's edge.
    framed = np.concatenate([picture.rows[~picture.is_outlier], picture.centers])
    middle, half = (framed.max(axis=0) + framed.min(axis=0)) / 2, np.ptp(framed, axis=0) / 2
    extent = max(half[0] * picture.stretch / (WIDTH / 2 - 45), half[1] / (HEIGHT / 2 - 30)) or 1.0
    scale, size = np.array([picture.stretch, -1]) / extent, np.array([WIDTH, HEIGHT])

    def place(points: Floats) -> list[list[float]]:
        return list(np.clip((points - middle) * scale + size / 2, 5, size - 5).round(1).tolist())

    def grid(axis: int) -> list[tuple[float, str]]:
        reach = abs(size[axis] / 2 / scale[axis])
        ticks = _ticks(middle[axis] - reach, middle[axis] + reach) if picture.has_axes else []
        if result.summary.metric == "haversine":
            ticks = [tick for tick in ticks if abs(tick) <= (360, 90)[axis]]
        return [(round((tick - middle[axis]) * scale[axis] + size[axis] / 2, 1), f"{tick:.8g}") for tick in ticks]

    has_ids = result.centers is not None and "id" in result.centers.column_names
    names = (
        result.centers["id"].take(picture.center_numbers).to_pylist()
        if result.centers and has_ids
        else picture.center_numbers
    )
    return {
        "caption": picture.caption,
        "rows": zip(place(picture.rows[~picture.is_outlier]), picture.labels[~picture.is_outlier] % 10, strict=True),
        "outliers": place(picture.rows[picture.is_outlier]),
        "centers": zip(place(picture.centers), names, strict=True),
        "columns": grid(0),
        "lines": grid(1),
    }


def _ticks(low: float, high: float) -> list[float]:
    step = 10 ** np.floor(np.log10((high - low) / 4))
    step *= next(factor for factor in (1, 2, 5, 10) if (high - low) / (step * factor) <= 9)
    return [float(each * step) + 0.0 for each in np.arange(np.ceil(low / step), np.floor(high / step) + 1)[:12]]


def _curve(result: Result, radii: Floats) -> dict[str, Any]:
    summary = result.summary
    top = max(radii[min(len(radii) - 1, summary.k // 8)], 1.1 * (summary.radius or 0)) or 1.0
    last = max(len(radii), summary.k)

    def place(k: float, radius: float) -> tuple[float, float]:
        return round(CHART_WIDTH * k / last, 1), round(CHART_HEIGHT * (1 - radius / top), 1)

    counts = np.unique(np.linspace(1, len(radii), MOST_BARS).astype(int))
    return {
        "line": " ".join("{},{}".format(*place(k, radii[k - 1])) for k in counts if radii[k - 1] <= top),
        "result": place(summary.k, summary.radius or 0),
        "bound": summary.lower_bound and place(summary.k, summary.lower_bound),
        "top": float(top),
        "last": last,
    }


def _bars(sizes: Floats) -> dict[str, Any]:
    shown = np.sort(sizes)[::-1][np.unique(np.linspace(0, len(sizes) - 1, MOST_BARS).astype(int))]
    heights = (CHART_HEIGHT * shown / max(1, shown[0])).round(1).tolist()
    return {"heights": heights, "width": CHART_WIDTH / len(shown), "largest": int(shown[0]), "smallest": int(shown[-1])}


def _rounds(rounds: list[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """Repeated rounds as one line each."""
    totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(int))
    for each in rounds:
        total = totals[each["name"].rstrip("0123456789 ") if each["name"].split()[-1].isdigit() else each["name"]]
        total["times"] += 1
        for key in ("seconds", "rows_collected", "bytes_collected", "bytes_broadcast"):
            total[key] += each[key]
    return totals
