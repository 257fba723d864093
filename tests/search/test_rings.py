"""Rings must never change a label. The oracle is the full table of exact distances."""

import numpy as np
import pytest

from kcenter_spark.arrays import threads_allowed
from kcenter_spark.search import rings
from kcenter_spark.search.estimates import UNSURE
from tests import oracles
from tests.search.exactness import METRIC, SHAPES, assert_exact


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("d", "k", "n"), [(1, 400, 8000), (3, 513, 5000), (6, 2500, 1100), (8, 401, 6000)])
def test_labels_are_exact(shape, d, k, n):
    rows = SHAPES[shape](np.random.default_rng([d, k]), (k + n, d))
    assert rings.suit(METRIC, rows[k - 20 :], rows[:k])
    assert_exact(rows[k - 20 :], rows[:k])


@pytest.mark.parametrize("seed", range(3))
def test_rings_settle_nearly_every_row_and_leave_those_beyond_float32(seed):
    rows = oracles.blobs(20_000, 17, 50, seed)
    points, centers = rows[400:], rows[:400]
    points[[1000, 2000, 3000]] *= np.array([[1e14], [1e30], [1e100]])
    unsure = np.flatnonzero(rings.labels(METRIC, points, centers, None, None) == UNSURE)
    assert {1000, 2000, 3000} <= set(unsure)
    assert len(unsure) < 100
    assert rings.suit(METRIC, points, centers)
    with threads_allowed(3):
        assert_exact(points, centers)
