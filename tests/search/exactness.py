"""Rows that are hard on float32, and the check that a search gives the labels of the full table of distances."""

import numpy as np

from kcenter_spark.metrics import Euclidean
from kcenter_spark.search import CenterIndex

METRIC = Euclidean()
SHAPES = {
    "normal": lambda random, size: random.normal(size=size),
    "offset": lambda random, size: random.normal(size=size) + 1e9,
    "tiny": lambda random, size: random.normal(size=size) * 1e-90,
    "heavy tail": lambda random, size: random.normal(size=size) * 10 ** random.uniform(-20, 20, (size[0], 1)),
    "one wild axis": lambda random, size: random.normal(size=size) * np.r_[1e5, np.ones(size[1] - 1)],
    "ties": lambda random, size: random.integers(2, size=size).astype(np.float32),
    "tight clumps": lambda random, size: random.integers(3, size=(size[0], 1)) + 1e-7 * random.normal(size=size),
}


def assert_exact(points, centers):
    search = CenterIndex(METRIC, centers).nearest
    table = METRIC.pairs(points, centers)
    label, distance = search(points)
    assert (label == table.argmin(axis=1)).all()
    assert (distance == table.min(axis=1)).all()
    below = np.where(np.arange(len(points)) % 2, np.nextafter(distance, np.inf), distance / 2)
    assert (search(points, below)[0] == label)[1::2].all()
    table[np.arange(len(points)), label] = np.inf
    assert (search(points, other_than=label)[0] == table.argmin(axis=1)).all()
