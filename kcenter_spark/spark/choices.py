"""The best few rows of each group, gathered across blocks."""

from dataclasses import dataclass

import numpy as np

from kcenter_spark.geometry.arrays import Indices
from kcenter_spark.geometry.groups import first_of_each
from kcenter_spark.geometry.hashing import first_equal
from kcenter_spark.geometry.rows import Rows
from kcenter_spark.solvers.probes import Choice
from kcenter_spark.spark.blocks import Block


@dataclass(frozen=True)
class Chosen:
    """Rows scored by their values, with the count and the least id of all their copies."""

    rows: Rows
    groups: Indices
    per_group: int

    @staticmethod
    def of(block: Block, choice: Choice, per_group: int) -> "Chosen":
        copies = block.rows(block.may_equal(block.hashes[choice.rows]))
        return Chosen(_as_in(copies.merged(), block.rows(choice.rows)).scored(choice.values), choice.groups, per_group)

    def merge(self, other: "Chosen") -> "Chosen":
        rows, groups = Rows.concat([self.rows, other.rows]), np.r_[self.groups, other.groups]
        best = first_of_each(groups, rows.scores, rows.hashes, self.per_group)
        # A row may be the best of several groups, and must count once.
        copies = Rows.concat([self.rows.without_repeats(), other.rows.without_repeats()]).merged()
        return Chosen(_as_in(copies, rows[best]).scored(rows.scores[best]), groups[best], self.per_group)

    def distinct(self) -> Rows:
        return self.rows.without_repeats().in_tie_order()


def _as_in(merged: Rows, rows: Rows) -> Rows:
    both = Rows.concat([merged, rows])
    return merged[first_equal(both.features, both.hashes)[len(merged) :]]
