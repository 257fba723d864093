import numpy as np
import pytest

from kcenter_spark.geometry.hashing import row_hashes
from kcenter_spark.options import RunOptions
from kcenter_spark.spark import collect
from kcenter_spark.spark.measure import measure
from kcenter_spark.spark.traversal import FullTraversal
from tests import oracles


@pytest.mark.parametrize("size", [1, 40, 3000, 9000])
def test_a_sample_is_the_distinct_rows_of_smallest_hash(jobs, size):
    distinct = oracles.blobs(5000, 2, 3)
    with jobs.dataset(np.r_[distinct, np.tile(distinct[:50], (900, 1))]) as data:
        sample = collect.sample(data, size)
    assert sample.ids.to_pylist() == sorted(row_hashes(distinct, 0).argsort()[:size])
    assert (sample.counts == np.where(np.array(sample.ids) < 50, 901, 1)).all()


def test_copies_in_many_partitions_count_once_toward_the_limit(jobs, spark):
    frame = jobs.in_partitions(spark, np.tile(np.arange(30.0)[:, None], (20, 1)), 18)
    with jobs.dataset(frame) as data:
        everything = data.broadcast(collect.rows_where(lambda block: block.hashes >= 0))
        with collect.Selection(data, everything, limit=30) as selection:
            assert selection.fits
            assert selection.collect().counts.tolist() == [20] * 30
        assert data.round.current.rows_collected == 30


@pytest.mark.parametrize("z", [0, 3, 50])
def test_measure_leaves_out_only_rows_strictly_beyond_the_radius(jobs, spark, z):
    points = np.random.default_rng(z).integers(0, 12, (400, 2)).astype(float)
    with jobs.dataset(jobs.in_partitions(spark, points, 3)) as data:
        coverage = measure(data, points[:4], z)
    table = oracles.distances(points, points[:4])
    label, distance = table.argmin(axis=1), table.min(axis=1)
    inside = distance <= np.sort(distance)[-z - 1]
    assert (coverage.radius, coverage.outliers) == (distance[inside].max(), (~inside).sum())
    assert coverage.sizes.tolist() == np.bincount(label[inside]).tolist()
    assert coverage.radii.tolist() == [distance[inside & (label == center)].max() for center in range(4)]


@pytest.mark.parametrize("max_collect", [1, 2_000, 45_000, 1 << 30])
def test_the_pool_size_never_changes_the_order(jobs, max_collect):
    points = np.random.default_rng(0).integers(0, 55, (2500, 2)).astype(float)
    count = 6 if max_collect == 1 else 40
    picks, gaps = oracles.greedy_order(oracles.distances(points, points), count + 1)
    with jobs.dataset(points, run=RunOptions(max_collect=max_collect)) as data:
        traversal = FullTraversal(data)
        rows = traversal.pick(count)
        coverage, farthest = traversal.measure()
    assert [*rows.ids.to_pylist(), farthest.ids[0].as_py()] == picks
    assert [*rows.scores, coverage.radius] == gaps


def test_an_executor_that_forgot_its_distances_works_them_out_again(jobs, spark):
    points = oracles.blobs(600, 2, 5)
    with jobs.dataset(points) as data:
        traversal = FullTraversal(data)
        first = traversal.pick(5)

        def forget(_, scratch=data.scratch):
            from pathlib import Path

            return [file.unlink() for file in Path(scratch.folder()).glob("*-*-*")]

        assert spark.sparkContext.parallelize([0], 1).flatMap(forget).count() > 0
        second = traversal.pick(5)
    assert (
        first.ids.to_pylist() + second.ids.to_pylist() == oracles.greedy_order(oracles.distances(points, points), 10)[0]
    )


def test_everything_is_released_after_a_failure(jobs, spark):
    with pytest.raises(Exception, match="ZeroDivisionError"), jobs.dataset(np.eye(3)) as data:
        scratch = data.scratch
        data.fold(lambda block: 1 / 0, max)
    assert (
        spark.sparkContext.parallelize([0], 1).map(lambda _: __import__("os").path.exists(scratch.folder())).first()
        is False
    )
