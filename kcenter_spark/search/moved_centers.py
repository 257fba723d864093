"""Finding nearest centers again: a row whose center is at rest can change only to one that has moved."""

import numpy as np

from kcenter_spark.arrays import Floats, Indices, Mask, Points
from kcenter_spark.search.center_index import CenterIndex

WORTH_A_COPY = 0.15  # The share of all pairs that must be spared, since the rows are parted by copying them.


class MovedCenters:
    def __init__(self, centers: CenterIndex, has_moved: Mask) -> None:
        self._centers, self._moved = centers, np.flatnonzero(has_moved)
        self.resting_share = 1 - len(self._moved) / len(centers)
        self._index = CenterIndex(centers.metric, centers.points[self._moved]) if self.resting_share else centers

    def pay_off_for(self, is_held: Mask) -> bool:
        return bool(self.resting_share * np.count_nonzero(is_held) > WORTH_A_COPY * len(is_held))

    def nearest(self, points: Points, label: Indices, distance: Floats, is_held: Mask) -> tuple[Indices, Floats]:
        """As `CenterIndex.nearest`. No center at rest beats the `label` and `distance` of a row that `is_held`."""
        if not self.pay_off_for(is_held):
            return self._centers.nearest(points)
        label, distance, held, free = label.copy(), distance.copy(), np.flatnonzero(is_held), np.flatnonzero(~is_held)
        if len(free):
            label[free], distance[free] = self._centers.nearest(points.take(free, axis=0))
        if len(self._moved):
            some = points.take(held, axis=0) if len(free) else points
            found, nearer = self._index.nearest(some, np.nextafter(distance[held], np.inf))
            found = self._moved[found]
            wins = (nearer < distance[held]) | ((nearer == distance[held]) & (found < label[held]))
            label[held[wins]], distance[held[wins]] = found[wins], nearer[wins]
        return label, distance
