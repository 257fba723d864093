import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.cluster import hierarchy

from kcenter_spark.algorithms.kmeans import job as driver
from kcenter_spark.algorithms.kmeans import lloyd
from kcenter_spark.algorithms.kmeans.merging import DROPPED, merged
from kcenter_spark.algorithms.kmeans.reduction import reduce_to_k
from kcenter_spark.arrays.hashing import row_hashes
from kcenter_spark.engine.rdd.partitioner import LshPartitioner
from kcenter_spark.errors import InputError, KCenterError
from kcenter_spark.metrics.euclidean import Euclidean
from kcenter_spark.options import KMeansOptions
from tests import oracles
from tests.algorithms.test_saved_results import edit_summary


def cost_of(points, centers, weights=1):
    return (weights * oracles.distances(points, centers).min(axis=1) ** 2).sum()


@pytest.mark.parametrize("seed", range(6))
def test_the_reduction_finds_the_best_split_of_a_few_rows(seed):
    points, weights = oracles.blobs(8, 2, 8, seed), np.random.default_rng(seed).integers(1, 9, 8) * 1.0
    best = min(
        cost_of(
            points, [np.average(points[label == c], axis=0, weights=weights[label == c]) for c in set(label)], weights
        )
        for label in map(np.array, itertools.product([0], *[range(3)] * 7))
    )
    assert cost_of(points, reduce_to_k(Euclidean(), points, weights, 3, seed, 80), weights) == pytest.approx(best)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.every_engine
def test_centers_are_means_and_the_cost_is_measured(jobs, metric):
    points = oracles.blobs(9000, 5, 12)
    source = jobs.write(points)
    output = jobs.run("kmeans", source, "-k", 12, "--metric", metric, "--assign")
    table = oracles.distances(points, output.features, metric)
    label = table.argmin(axis=1)
    assert output.assignments.sort_by("id")["center"].to_pylist() == label.tolist()
    assert output.summary["cost"] == pytest.approx(
        (table.min(axis=1) ** (2 if metric == "euclidean" else 1)).sum(), rel=1e-9
    )
    unit = (lambda rows: rows / np.linalg.norm(rows, axis=1)[:, None]) if metric == "cosine" else np.asarray
    np.testing.assert_allclose(
        output.features, unit(np.array([unit(points)[label == c].mean(axis=0) for c in range(12)])), atol=1e-9
    )
    jobs.verify(source, output)
    edit_summary(output, cost=output.summary["cost"] * 0.999)
    with pytest.raises(KCenterError, match="cost"):
        jobs.verify(source, output)


@pytest.mark.on_spark
def test_rare_far_clusters_are_found_through_the_partitioner(jobs, monkeypatch):
    from pyspark import RDD

    used, plain = [], RDD.partitionBy
    monkeypatch.setattr(RDD, "partitionBy", lambda rdd, n, by: used.append(type(by)) or plain(rdd, n, by))
    rare = 2000 * np.eye(8)
    points = np.r_[oracles.blobs(150_000, 8, 4), np.repeat(rare, 3, axis=0) + oracles.blobs(24, 8, 1, spread=0)]
    assert oracles.radius(rare, jobs.fit("kmeans", points, "-k", 12).features) < 5
    assert used == [LshPartitioner]


def test_a_bins_sample_is_uniform():
    points, counts = oracles.blobs(20, 2, 1), np.zeros(20)
    for seed in range(2000):
        counts[driver._lots(np.zeros(20, np.int64), row_hashes(points, seed)).argsort()[:4]] += 1
    assert counts.sum() == 8000
    assert stats.chisquare(counts).pvalue > 0.01


@pytest.mark.every_engine
def test_every_bit_is_the_same_in_any_layout(jobs):
    points, options, results = oracles.blobs(6000, 3, 3), KMeansOptions(k=7, max_iter=4), []
    for partitions in (1, 5):
        with jobs.dataset(points, partitions=partitions) as data:
            results.append(driver.kmeans(data, options))
    assert results[0].centers == results[1].centers
    assert results[0].summary.cost == results[1].summary.cost


def test_weights_act_as_repeats_and_a_far_row_of_weight_0_is_never_a_center(jobs):
    points, weights = np.r_[oracles.blobs(300, 2, 5), [[1e6, 0]]], np.r_[np.arange(300) % 3 + 1, 0]
    source = jobs.write(points, w=weights)
    weighted, repeated = (
        jobs.run("kmeans", source, "-k", 5, "--weight", "w"),
        jobs.fit("kmeans", points.repeat(weights, axis=0), "-k", 5),
    )
    np.testing.assert_allclose(np.sort(weighted.features, axis=0), np.sort(repeated.features, axis=0))
    assert weighted.summary["cost"] == pytest.approx(cost_of(points, weighted.features, weights), rel=1e-9)
    jobs.verify(source, weighted)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], r"position 1, .*'w'.* is -1"), ([1, None], "not a weight"), ([0, 0], "Every weight")],
)
def test_unusable_weights(jobs, weights, message):
    with pytest.raises(InputError, match=message):
        jobs.run("kmeans", jobs.write(np.eye(2), w=weights), "-k", 1, "--weight", "w")


def test_a_cluster_that_empties_gets_new_rows(jobs):
    points = oracles.blobs(500, 2, 3)
    with jobs.dataset(points) as data:
        centers, cells, _ = driver.lloyd(data, KMeansOptions(k=3), np.array([[0.0, 0], [1e3, 1e3], [1e3, 1e3]]))
    assert np.isfinite(centers).all()
    assert cells.coverage.sizes.min() > 0


def test_one_wild_value_costs_the_other_means_no_digits(jobs):
    points = oracles.blobs(500, 2, 1)
    centers = jobs.fit("kmeans", np.r_[points, [[3e38, 0]]], "-k", 2).features
    np.testing.assert_allclose(centers[centers[:, 0].argmin()], points.mean(axis=0), rtol=1e-12)


def test_the_bicriteria_answer_is_more_than_k_input_rows(jobs):
    points = oracles.blobs(20_000, 4, 10)
    output = jobs.fit("kmeans", points, "-k", 10, "--bicriteria", "--lsh", "t=2,l=6,w=10,L=2,repeats=3")
    assert 20 < output.summary["k"] < 2000
    assert (output.features == points[output.ids]).all()
    assert output.summary["cost"] == pytest.approx(cost_of(points, output.features), rel=1e-9)


@pytest.mark.every_engine
def test_a_small_collect_limit_thins_the_candidates(jobs):
    output = jobs.fit("kmeans", oracles.blobs(20_000, 4, 10), "-k", 10, "--max-collect", "20k", "--max-iter", 2)
    assert max(each["rows_collected"] for each in output.summary["rounds"]) <= 320
    assert (output.summary["k"], output.summary["iterations"] <= 2) == (10, True)


def test_other_metrics_are_refused(jobs):
    with pytest.raises(InputError, match="euclidean or cosine"):
        jobs.fit("kmeans", np.eye(2), "-k", 1, "--metric", "haversine")


@pytest.mark.every_engine
def test_rows_are_the_input_rows_nearest_to_the_means(jobs):
    points = oracles.blobs(6000, 5, 12)
    source = jobs.write(np.r_[points, points[:500]], note=[f"row {at}" for at in range(6500)])
    means = jobs.run("kmeans", source, "-k", 12)
    rows = jobs.run("kmeans", source, "-k", 12, "--rows", "--id", "id", "--keep", "note")
    assert rows.ids == oracles.distances(points, means.features).argmin(axis=0).tolist()
    assert (rows.features == points[rows.ids]).all()
    assert rows.centers["note"].to_pylist() == [f"row {at}" for at in rows.ids]
    assert rows.summary["cost"] == pytest.approx(cost_of(np.r_[points, points[:500]], rows.features), rel=1e-9)
    assert np.diff([sum(each["passes"] for each in own.summary["rounds"]) for own in (means, rows)]) <= 2
    jobs.verify(source, rows)
    edit_summary(means, rows=True)
    with pytest.raises(KCenterError, match="not an input row"):
        jobs.verify(source, means)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n", [300, 6000])
def test_rounds_of_rows_chain(jobs, metric, n):
    source, options = jobs.write(oracles.blobs(n, 5, 12)), ("--rows", "--id", "id", "--metric", metric)
    first = jobs.run("kmeans", source, "-k", 8, *options)
    second = jobs.run("kmeans", source, "-k", 30, "--rows", "--start", first.path)
    assert (second.ids[:8], len(set(second.ids))) == (first.ids, 38)
    assert second.centers["is_start"].to_pylist() == [True] * 8 + [False] * 30
    assert (second.summary["k"], second.summary["new_k"]) == (38, 30)
    assert second.summary["cost"] < 1.15 * jobs.run("kmeans", source, "-k", 38, *options).summary["cost"]
    jobs.verify(source, second)


def test_new_means_go_where_the_fixed_ones_are_not(jobs):
    homes = 100.0 * np.eye(4)
    points = np.repeat(homes, 2000, axis=0) + np.random.default_rng(0).normal(size=(8000, 4))
    output = jobs.run(
        "kmeans", source := jobs.write(points), "-k", 2, "--id", "id", "--start", jobs.write(homes[:2] + 1)
    )
    assert (output.features[:2] == homes[:2] + 1).all()
    np.testing.assert_allclose(
        sorted(output.features[2:].tolist()), points.reshape(4, -1, 4).mean(axis=1)[:1:-1], atol=1e-6
    )
    jobs.verify(source, output)


def test_weights_steer_the_rows_and_a_row_of_weight_0_is_never_chosen(jobs):
    points, weights = oracles.blobs(3000, 2, 1), np.arange(3000) % 2
    weights = weights * np.where(points[:, 0] > np.median(points[:, 0]), 1000, 1)
    output = jobs.run("kmeans", jobs.write(points, w=weights), "-k", 20, "--rows", "--id", "id", "--weight", "w")
    assert weights[output.ids].min() > 0
    assert np.count_nonzero(weights[output.ids] == 1000) >= 18


def test_there_are_no_more_rows_than_the_input_has(jobs):
    output = jobs.fit("kmeans", np.r_[np.eye(3), np.eye(3)], "-k", 5, "--rows")
    assert (sorted(output.ids), output.summary["cost"]) == ([0, 1, 2], 0)
    again = jobs.fit("kmeans", np.eye(3), "-k", 5, "--rows", "--start", output.path)
    assert (again.summary["k"], again.summary["new_k"]) == (3, 0)
    with pytest.raises(InputError, match="Give --rows too"):
        jobs.fit("kmeans", np.eye(3), "-k", 1, "--keep", "id")


def ward_cost(points, weights, label):
    clusters = (label == each for each in np.unique(label))
    return sum(cost_of(points[own], [np.average(points[own], 0, weights[own])], weights[own]) for own in clusters)


@pytest.mark.parametrize(("d", "seed"), [(2, 0), (8, 1), (64, 2)])
def test_merging_neighbours_costs_about_what_wards_method_does(d, seed):
    points, weights = oracles.blobs(900, d, 20, seed), np.ones(900)
    label = merged(points, weights, np.full(900, np.inf), 150)
    exact = hierarchy.fcluster(hierarchy.ward(points), 150, "maxclust")
    assert set(label) == set(range(150))
    assert ward_cost(points, weights, label) <= 1.02 * ward_cost(points, weights, exact)


def test_merging_joins_equal_rows_and_drops_what_a_fixed_center_serves():
    copies = np.repeat(np.arange(3.0), 10)[:, None]
    assert merged(copies, np.ones(30), np.full(30, np.inf), 20).tolist() == copies[:, 0].tolist()
    points = np.array([[0.1], [0.2], [5], [5.1], [9], [9.1]])
    assert merged(points, np.ones(6), points[:, 0] ** 2, 2).tolist() == [DROPPED, DROPPED, 0, 0, 1, 1]


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(lloyd, "SMALL_INPUT_VALUES", 0)
    monkeypatch.setattr(lloyd, "SLOW_PASS", 0)
    monkeypatch.setattr(lloyd, "SAMPLE_PER_CENTER", 300)


@pytest.mark.every_engine
def test_passes_on_a_sample_end_in_a_measured_answer_as_good_as_any(jobs, small_samples, monkeypatch):
    source = jobs.write(points := np.random.default_rng(0).random((40_000, 12)))
    summary = (output := jobs.run("kmeans", source, "-k", 20, "--max-iter", 9)).summary
    names = [each["name"] for each in summary["rounds"] if each["name"].startswith("Lloyd")]
    assert ["sample" in name for name in names] == [False] + [True] * 4 + [False] * 5
    assert summary["cost"] == pytest.approx(cost_of(points, output.features), rel=1e-9)
    monkeypatch.setattr(lloyd, "LARGEST_SHARE", 0)
    assert summary["cost"] < 1.003 * jobs.run("kmeans", source, "-k", 20, "--max-iter", 9).summary["cost"]


def test_a_sample_that_misleads_is_undone(jobs, small_samples, monkeypatch):
    random = np.random.default_rng(0)
    source = jobs.write(random.random((40_000, 12)), weight=np.where(np.arange(40_000) % 100, 1e-6, 1))
    options = ("-k", 10, "--weight", "weight", "--lsh", "L=2")
    sampled = jobs.run("kmeans", source, *options).summary
    monkeypatch.setattr(lloyd, "LARGEST_SHARE", 0)
    assert {"Lloyd pass 2, on a sample", "Lloyd pass 2"} <= {each["name"] for each in sampled["rounds"]}
    assert sampled["cost"] < 1.01 * jobs.run("kmeans", source, *options).summary["cost"]
