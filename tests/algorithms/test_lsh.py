"""The claims of the second paper's supplement, on its own experiment: 100 tight clusters, far apart."""

import numpy as np
import pytest
from scipy import stats

from kcenter_spark.algorithms.lsh.binning import Binning
from kcenter_spark.algorithms.lsh.hashes import ProductHash, to_bins
from kcenter_spark.arrays.groups import first_of_each
from kcenter_spark.arrays.hashing import remix, uniform
from kcenter_spark.metrics.euclidean import Euclidean
from kcenter_spark.options import LshOptions
from tests import oracles

random = np.random.default_rng(0)
MEANS = random.normal(size=(100, 50)) * 6
LABEL = random.integers(100, size=30_000)
POINTS = MEANS[LABEL] + random.normal(size=(30_000, 50)) / 14


def buckets_of(points, length, width, seed=0):
    product = ProductHash.draw(np.zeros(points.shape[1]), 2, length, np.random.default_rng(seed))
    return product.buckets(product.project(points), width)


def test_a_tight_cluster_has_few_buckets_and_shares_none():
    assert np.sort(oracles.distances(MEANS, MEANS), axis=1)[:, 1].min() > 20
    buckets = buckets_of(POINTS, 6, 10)
    pairs = set(zip(buckets.tolist(), LABEL.tolist(), strict=True))
    assert len(pairs) / 100 < 15
    assert len(pairs) == len(set(buckets.tolist()))


def test_a_bucket_is_a_ball_of_the_first_grid_that_covers():
    product = ProductHash.draw(np.zeros(50), 2, 1, np.random.default_rng(1))
    projected = product.project(POINTS[:500])
    np.testing.assert_allclose(projected, POINTS[:500] @ product.directions, atol=1e-10)
    offsets = projected[:, None] - 40 * product.shifts[0]
    cells = np.rint(offsets / 40)
    grid = (np.linalg.norm(offsets - 40 * cells, axis=2) <= 10).argmax(axis=1)
    tuples = np.c_[grid, cells[np.arange(500), grid]]
    buckets = product.buckets(projected, 10)
    np.testing.assert_array_equal(buckets[:, None] == buckets, (tuples[:, None] == tuples).all(axis=2))


def test_points_that_no_grid_covers_do_not_collide():
    one_grid = ProductHash(np.zeros(2), np.eye(2), np.zeros((1, 1, 2)))
    assert len(set(one_grid.buckets(np.array([[2.0, 2], [2.1, 2], [2, 2.1]]), 1).tolist())) == 3


def test_the_pre_sample_caps_the_largest_bucket():
    crowded = np.r_[MEANS[0] + np.random.default_rng(2).normal(size=(30_000, 50)) / 1000, POINTS]
    q = np.random.default_rng(3).permutation(crowded)[:900]
    binning = Binning.draw(Euclidean(), q[:600], q[600:], 0.75, 1 << 40, LshOptions(), 0)
    unfiltered = np.unique(buckets_of(crowded, 3, 3 * binning.least_scale), return_counts=True)[1].max()
    hashed = binning.far_keys(crowded, binning.pre_sample.nearest(crowded)[1])
    largest = max(np.unique(keys, return_counts=True)[1].max() for _, keys in hashed)
    assert largest <= 4 * len(crowded) * np.log(len(crowded)) / 600 < unfiltered


def test_bins_are_evenly_filled():
    assert stats.chisquare(np.bincount(to_bins(np.arange(50_000, dtype=np.uint64), 77))).pvalue > 0.01


@pytest.mark.parametrize(("sparse", "limit"), [(1, 256), (10**9, 256), (1, 0)])
def test_the_first_of_each_group_ignore_copies_and_order(sparse, limit, monkeypatch):
    monkeypatch.setattr("kcenter_spark.arrays.groups.INSERTION_LIMIT", limit)
    hashes = np.random.default_rng(0).integers(0, 60, 300).astype(np.uint64)
    groups, keys = (hashes % 7).astype(np.int64) * sparse, np.round(uniform(remix(hashes, 0)), 1)
    expected = [
        h
        for g in np.unique(groups)
        for _, h in sorted(set(zip(keys[groups == g], hashes[groups == g], strict=True)))[:4]
    ]
    assert hashes[first_of_each(groups, keys, hashes, 4)].tolist() == expected
