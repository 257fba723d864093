"""A result in plain words."""

import math

from kcenter_spark.geometry.catalog import BY_NAME
from kcenter_spark.results.result import Summary


def describe(summary: Summary, location: str, names: list[str]) -> str:
    return "\n".join([*findings(summary), f"Saved in {location}" + (f": {', '.join(names)}" if names else "")])


def findings(summary: Summary) -> list[str]:
    rows, centers = _count(summary.n, "row"), _count(summary.k, "center")
    opening = {
        "generate": f"Planted {rows} around {centers}.",
        "partition": f"Wrote {rows} into {_count(summary.k, 'partition')}.",
        "assign": f"Assigned {rows} to {centers}.",
    }
    lines = [opening.get(summary.job, f"Chose {centers} for {rows}.")]
    if summary.skipped_rows:
        lines.append(f"Skipped {_count(summary.skipped_rows, 'unusable row')}.")
    if summary.cost is not None:
        lines.append(
            f"Cost {summary.cost:.7g}: the sum of {'1 - cos' if summary.metric == 'cosine' else 'squared distances'}."
        )
    if summary.radius is not None:
        covered = f"all but at most {_count(summary.z, 'row')} are" if summary.z else "every row is"
        lines.append(f"Radius {_distance(summary, summary.radius)}: {covered} this close to a center.")
    if summary.radius and summary.lower_bound:
        metric = BY_NAME.get(summary.metric, BY_NAME["euclidean"])()
        excess = math.ceil(round(1000 * (metric.ratio(summary.radius, summary.lower_bound) - 1), 6)) / 10
        scale = " as an angle" if summary.metric == "cosine" else ""
        lines.append(
            f"That is at most {excess:g}% above the best possible{scale}, "
            f"which is proven to be at least {_distance(summary, summary.lower_bound)}."
        )
    if summary.least_k is not None:
        lines.append(f"It is proven that the radius asked for needs at least {_count(summary.least_k, 'center')}.")
    return lines + summary.notes


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _distance(summary: Summary, distance: float) -> str:
    return f"{distance:,.6g}" + {"haversine": " km", "cosine": " (1 - cos)"}.get(summary.metric, "")
