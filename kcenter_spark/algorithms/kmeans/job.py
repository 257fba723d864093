"""k-means through LSH partitioning: Bhaskara and Wijewardena (ICML 2018).

Guarantee: the paper's holds for its own constants, which are far too large to run, so none is
claimed. The cost is measured on all rows.
Rounds: pre-sample; broadcast it; hash the far rows at every scale and sample each bin. That is the
paper's bi-criteria answer. Then weigh those rows, reduce them to k, and finish with Lloyd passes.
Memory: a few tens of rows for each center.
Departure: a bin keeps its rows of least hash. That sample is uniform and combines before the
shuffle, so the paper's counting rounds are not needed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from kcenter_spark.algorithms.answer import center_table, kept_names, summarise, why_fewer
from kcenter_spark.algorithms.by_group import answer_by_group
from kcenter_spark.algorithms.kmeans.cluster_sums import cluster_sums
from kcenter_spark.algorithms.kmeans.lloyd import is_small, lloyd
from kcenter_spark.algorithms.kmeans.objective import is_spherical, means
from kcenter_spark.algorithms.kmeans.reduction import reduce_to_k
from kcenter_spark.algorithms.kmeans.sketched import lifted, sketch, sketches
from kcenter_spark.algorithms.kmeans.typical_rows import typical_rows
from kcenter_spark.algorithms.lsh.binning import SCALES
from kcenter_spark.algorithms.lsh.layout import Layout, pre_sample
from kcenter_spark.algorithms.places import Places
from kcenter_spark.arrays import Features, Floats, Hashes, Indices, Points, Rows, arrow, remix, uniform
from kcenter_spark.errors import InputError
from kcenter_spark.options import KMeansOptions, check_has_means, require
from kcenter_spark.passes import (
    Block,
    Dataset,
    Engine,
    Shared,
    TopHashes,
    TopPlaces,
    WarmStart,
    look_up,
    rows_with_hashes,
)
from kcenter_spark.passes.collect import distinct_rows
from kcenter_spark.passes.input_stats import SKETCH_SIZE
from kcenter_spark.results.result import Result
from kcenter_spark.search import CenterIndex

ROWS_PER_CENTER, LEAST_PRE_SAMPLE = 3, 300  # The reduction needs several rows in each cluster.
SMALL_INPUT_PRE_SAMPLE = 4096
HEADROOM = 0.9  # A thinned sample's size is random, and must stay within its room.


class Candidates(NamedTuple):
    rows: Rows
    to_q: WarmStart | None = None
    """If Q comes first among the rows, the search that found each row's nearest in it."""


@dataclass(frozen=True, kw_only=True)
class _WarmLayout(Layout):
    to_q: WarmStart


def kmeans(data: Dataset, options: KMeansOptions, earlier: Engine | Result | None = None) -> Result:
    check_has_means(data.metric)
    require(earlier is None or not options.bicriteria, "--bicriteria knows nothing of --start. Leave one out.")
    kept = kept_names(data.columns, "kmeans", ["is_start"] * (earlier is not None))
    solve = partial(_kmeans, options, kept)
    return answer_by_group(data, solve, options.k, Places.of_start(earlier, data, kept))


def _kmeans(options: KMeansOptions, kept: dict[str, str], data: Dataset, start: Places | None) -> Result:
    k, started, columns = options.k, len(start or ()), dict[str, Any]()
    assert k is not None
    dense = sketches(data) if data.is_sparse else data
    candidates = bicriteria(dense, options, k + started)
    if options.bicriteria:
        with data.round("measure"):
            rows = candidates.rows.in_tie_order()
            features = (rows_with_hashes(data, rows.hashes) if data.is_sparse else rows).features
            sums, iterations = cluster_sums(data, data.metric.embed(features)), 0
            columns = {} if data.columns.id is None else {"id": look_up(data, features).ids}
    else:
        first = _first_centers(data, dense, candidates, k, start.features if start else None)
        features, sums, iterations = lloyd(data, options, first, started)
        if options.rows:
            features, sums, columns = typical_rows(data, features, sums, start, kept)
    centers = center_table(features, sums.coverage, columns.pop("id", None))
    if start is not None:
        centers = centers.append_column("is_start", arrow.from_numpy(np.arange(len(centers)) < started))
    for name, cells in columns.items():
        centers = centers.append_column(name, cells)
    if start and options.rows:
        centers = start.with_own_values(centers, [*["id"] * start.has_own_ids(data), *columns])
    count, qualifier = len(centers) - started, " of any weight" * bool(data.columns.weight)
    summary = summarise(
        data,
        job="kmeans",
        k=len(centers),
        new_k=count,
        started=None if start is None else started,
        rows=options.rows or None,
        radius=sums.coverage.radius,
        cost=sums.cost,
        iterations=iterations,
        notes=[why_fewer(count, k, qualifier)] if count < k else [],
    )
    return Result(summary, centers)


def _first_centers(data: Dataset, dense: Dataset, candidates: Candidates, k: int, start: Features | None) -> Floats:
    """The start's, and then k new ones. The candidates are rows of `dense`."""
    fixed = None if start is None else data.metric.embed(sketch(data.run.seed, start) if data.is_sparse else start)
    new, started = reduced(dense, candidates, k, fixed), 0 if start is None else len(start)
    if data.is_sparse:
        sketched = new if fixed is None else np.concatenate([fixed, new])
        new = lifted(data, sketched, started, k if data.distinct_rows > k + started else len(new))
    return new if start is None else np.concatenate([start, new])


def bicriteria(data: Dataset, options: KMeansOptions, k: int) -> Candidates:
    """Q and the samples of the bins."""
    if min(k, data.distinct_rows) > data.budget.collect_limit // 3:
        raise InputError(f"{k:,} means of {data.d:,} dimensions do not fit in --max-collect. Raise it, or lower -k.")
    bins = options.lsh.L * k if options.lsh.L else max(ROWS_PER_CENTER * k, LEAST_PRE_SAMPLE)
    # A small input can afford a finer summary, which the local search turns into a lower cost.
    is_generous = is_small(data) and not (options.lsh.L or options.bicriteria)
    size = max(bins, SMALL_INPUT_PRE_SAMPLE) if is_generous else bins
    is_all_of_q = data.distinct_rows < min(size, SKETCH_SIZE, data.budget.collect_limit // 3)
    if is_all_of_q and data.engine.holds_rows and not data.columns.weight and (rows := distinct_rows(data)):
        return Candidates(replace(rows, ids=None)[np.argsort(rows.hashes)])  # As the rounds would: no row is far.
    q, binning = pre_sample(data, size, bins, options.lsh, near_share=0.5)
    with data.round("broadcast Q", paper_round=2):
        to_q = WarmStart(binning.pre_sample, data.memory)
        layout = data.share(_WarmLayout(binning, data.engine.slots, to_q=to_q))
    with data.round("hash and sample bins", paper_round=2):
        samples = sample_bins(data, layout, options.lsh.samples, data.budget.collect_limit // 2 - len(q))
    return Candidates(Rows.concat([replace(q, ids=None), replace(samples, ids=None).in_tie_order()]), to_q)


def sample_bins(data: Dataset, layout: Shared[_WarmLayout], per_bin: int, room: int) -> Rows:
    """Uniform samples of each bin. Past `room`, a uniform share of them. Only their hashes are shuffled."""

    def keyed(blocks: Iterable[Block]) -> Iterator[tuple[int, TopHashes]]:
        for own in _combined(top for block in blocks for top in _sample_block(per_bin, layout, block)):
            yield from ((key, own[group]) for key, group in layout.value.groups(own.groups))

    binning, samples = layout.value.binning, data.blocks().map(keyed).shuffle(layout.value.count, layout).map(_combined)

    def thinned(count: int, hashes: Hashes) -> Hashes:
        return hashes if count <= room else hashes[uniform(remix(hashes, 3)) < HEADROOM * room / count]

    if 8 * per_bin * binning.bins * SCALES * len(binning.hashes) <= data.allowance:
        parts = data.collect(samples.map(lambda tops: (top.hashes for top in tops)))
        parts = [thinned(sum(map(len, parts)), each) for each in parts]
    else:
        with samples.keep() as kept:
            count = sum(data.collect(kept.map(lambda tops: (len(top.hashes) for top in tops))))
            parts = data.collect(kept.map(lambda tops: (thinned(count, top.hashes) for top in tops)))
    return rows_with_hashes(data, np.unique(np.concatenate([np.empty(0, np.uint64), *parts])))


def reduced(data: Dataset, candidates: Candidates, k: int, fixed: Points | None = None) -> Floats:
    """k centers from any candidates, each standing for its cell's mean and weight."""
    points, weights = data.points(candidates.rows), candidates.rows.counts.astype(np.float64)
    if data.columns.weight or not _are_all_rows(data, candidates.rows):
        with data.round("weigh"):
            # A fixed center keeps its own rows, which would otherwise pull at the candidates.
            started = 0 if fixed is None else len(fixed)
            index = CenterIndex(data.metric, points if fixed is None else np.concatenate([fixed, points]))
            search = candidates.to_q and WarmStart(index, data.memory, candidates.to_q, started)
            sums = cluster_sums(data, index.points, 2, search)
            offsets, totals = sums.offsets[started:], sums.weights[started:]
            # On the sphere, a cell pulls with the length of its sum.
            weights = (
                np.linalg.norm(points * totals[:, None] + offsets, axis=1) if is_spherical(data.metric) else totals
            )
            points, weights = means(data.metric, points, offsets, totals)[weights > 0], weights[weights > 0]
    with data.round("reduce"):
        return reduce_to_k(data.metric, points.astype(np.float64, copy=False), weights, k, data.run.seed, data.n, fixed)


def _are_all_rows(data: Dataset, candidates: Rows) -> bool:
    return len(candidates) == data.distinct_rows < SKETCH_SIZE and candidates.counts.sum() == data.n


def _lots(keys: Indices, hashes: Hashes) -> Floats:
    return uniform(remix(hashes + keys.astype(np.uint64), 4))


def _sample_block(per_bin: int, layout: Shared[_WarmLayout], block: Block) -> Iterator[TopHashes]:
    _, distance = layout.value.to_q.nearest(block)
    for rows, keys in layout.value.binning.far_keys(block.points, distance * block.with_weight(distance > 0)):
        yield TopHashes.of(
            block, TopPlaces.of(rows, keys, _lots(keys, block.hashes[rows]), block.hashes, per_bin), per_bin
        )


def _combined(parts: Iterable[TopHashes]) -> list[TopHashes]:
    rest = iter(parts)
    return [reduce(TopHashes.merge, rest, first) for first in rest]
