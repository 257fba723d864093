"""Metrics by name."""

import re
from collections.abc import Sequence

from kcenter_spark.errors import InputError
from kcenter_spark.geometry.bits import Hamming, Tanimoto
from kcenter_spark.geometry.custom import Custom
from kcenter_spark.geometry.euclidean import Euclidean
from kcenter_spark.geometry.manhattan import Manhattan
from kcenter_spark.geometry.metric import Metric
from kcenter_spark.geometry.sphere import Cosine, Haversine

BY_NAME: dict[str, type[Metric]] = {metric.name: metric for metric in (Euclidean, Cosine, Manhattan, Tanimoto, Hamming)}


def find_metric(asked: object, columns: Sequence[str]) -> Metric:
    if isinstance(asked, Metric):
        return asked
    if callable(asked):
        return Custom(asked)
    if isinstance(asked, str) and ":" in asked:
        return Custom.imported(asked)
    if asked == Haversine.name:
        return Haversine(latitude_first(columns))
    if asked is None and any(map(_is_latitude, columns)) and any(map(_is_longitude, columns)):
        raise InputError(
            f"The columns {', '.join(columns)} look like latitude and longitude. "
            "Give --metric haversine for kilometres on the globe, or --metric euclidean for plain numbers."
        )
    return BY_NAME[str(asked or Euclidean.name)]()


def latitude_first(columns: Sequence[str]) -> bool:
    return len(columns) != 2 or _is_latitude(columns[0]) or not (_is_longitude(columns[0]) or _is_latitude(columns[1]))


def _words(column: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", column)}


def _is_latitude(column: str) -> bool:
    return "lat" in _words(column) or "latitude" in column.lower()


def _is_longitude(column: str) -> bool:
    return bool(_words(column) & {"lon", "lng", "long"}) or "longitude" in column.lower()
