"""Bounds from bytes must never change a label. The oracle is the full table of exact distances."""

import pickle

import numpy as np
import pytest

from kcenter_spark.arrays import threads_allowed
from kcenter_spark.search import CenterIndex, MovedCenters
from kcenter_spark.search.byte_bounds import ByteBounds
from kcenter_spark.search.byte_vectors import HAS_BYTE_PRODUCTS
from kcenter_spark.search.estimates import UNSURE
from tests.search.exactness import METRIC, SHAPES, assert_exact


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("d", "k"), [(7, 1025), (65, 49), (600, 1100)])
def test_labels_are_exact(shape, d, k):
    rows = SHAPES[shape](np.random.default_rng([d, k]), (k + 150, d))
    assert_exact(rows[k - 20 :], rows[:k])


@pytest.mark.skipif(not HAS_BYTE_PRODUCTS, reason="this processor has no products of bytes")
def test_leading_directions_prune_and_are_exact():
    random = np.random.default_rng(0)
    rows = random.normal(size=(9000, 330)) * 0.97 ** np.arange(330) @ np.linalg.qr(random.normal(size=(330, 330)))[0]
    points, centers = rows[800:].astype(np.float32), rows[:800]
    points[4001] *= 1e30
    bounds = ByteBounds(METRIC, centers, points)
    assert bounds._sketched
    assert np.mean(bounds.labels(points, None, None) == UNSURE) < 0.02
    with threads_allowed(3):
        assert_exact(points, centers)


def test_what_is_laid_out_for_one_processor_is_not_sent():
    rows = np.random.default_rng(0).normal(size=(500, 64))
    (index := CenterIndex(METRIC, rows[:100])).nearest(rows)
    assert b"ByteBounds" not in pickle.dumps(index)


@pytest.mark.parametrize("seed", range(4))
def test_only_moved_centers_are_met_again(seed):
    random = np.random.default_rng(seed)
    points, centers = (random.integers(4, size=(count, 8)).astype(float) for count in (3000, 500))
    label, distance = CenterIndex(METRIC, centers).nearest(points)
    has_moved = random.random(500) < 0.3
    centers[has_moved] = random.integers(4, size=(has_moved.sum(), 8))
    found, _ = MovedCenters(CenterIndex(METRIC, centers), has_moved).nearest(points, label, distance, ~has_moved[label])
    assert (found == METRIC.pairs(points, centers).argmin(axis=1)).all()
