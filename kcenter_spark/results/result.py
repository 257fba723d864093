"""A result as a value: its summary, its centers and its proof."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from kcenter_spark.errors import InputError
from kcenter_spark.geometry.arrays import Features
from kcenter_spark.tables import arrow, fingerprints
from kcenter_spark.tables.decode import to_floats

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Summary:
    """summary.json. docs/results.md describes each field."""

    format_version: int = FORMAT_VERSION
    job: str
    n: int
    d: int
    k: int
    z: int = 0
    features: list[str]
    id: str | None = None
    weight: str | None = None
    metric: str
    seed: int = 0
    effort: str | None = None
    skipped_rows: int = 0
    radius: float | None = None
    lower_bound: float | None = None
    guarantee: float | None = None
    target_radius: float | None = None
    least_k: int | None = None
    cost: float | None = None
    iterations: int | None = None
    notes: list[str] = field(default_factory=list)
    rounds: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Result:
    summary: Summary
    centers: pa.Table | None = None
    certificate: pa.Table | None = None


def stored_features(table: pa.Table, d: int) -> Features:
    """The `features` column of a stored table of centers or witnesses."""
    cells = table.column("features").combine_chunks()
    if arrow.is_binary(cells.type):
        packed, lengths = fingerprints.as_bytes(cells)
        if (lengths == -(-d // 8)).all():
            return fingerprints.byte_matrix(packed, -(-d // 8)).copy()
    elif arrow.is_list(cells.type) and not cells.null_count:
        values = to_floats(cells.flatten()).astype(np.float64)
        if len(values) == len(cells) * d and np.isfinite(values).all():
            return values.reshape(len(cells), d)
    raise InputError(f"The saved result is damaged: its features are not all {d:,} finite numbers. Run the job again.")
