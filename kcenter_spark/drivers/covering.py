"""`--radius`: the fewest centers that put every row, or all but z, within a given radius.

Guarantee: the radius is measured on all rows and never passed. The count is not bounded in
advance; the result states how many centers are proven to be needed.
"""

from dataclasses import replace

import numpy as np

from kcenter_spark.drivers import paper_rounds as rounds
from kcenter_spark.drivers.answer import Answer, to_result
from kcenter_spark.drivers.outlier_bound import rim_witnesses
from kcenter_spark.drivers.tightening import Tightening, has_room
from kcenter_spark.options import KCenterOptions
from kcenter_spark.results.result import Result
from kcenter_spark.solvers.certificate import Certificate, just_above
from kcenter_spark.solvers.prefixes import threshold_of
from kcenter_spark.spark.dataset import Dataset
from kcenter_spark.spark.traversal import FullTraversal
from kcenter_spark.spark.witnesses import heaviest_load


def fewest_centers(data: Dataset, options: KCenterOptions, job: str, z: int = 0) -> Result:
    radius, searches = options.radius, options.effort != "none"
    assert radius is not None
    if z:
        # Farthest-first would begin with the very rows that may be left out.
        tightening = Tightening(data, z, None, FullTraversal(data).pick(1), options.effort, guess_k=True)
        answer = tightening.cover(radius, None, searches)
        offers = [answer.certificate, rim_witnesses(data, answer, z, tightening.reserve)]
    else:
        answer = rounds.farthest_first_within(data, radius)
        offers = [_far_apart(data, answer, radius)]
        if searches and radius > 0 and has_room(data, len(answer.centers)):
            answer = Tightening(data, 0, None, answer.centers, options.effort).cover(radius, answer, searches)
            offers.append(answer.certificate)
    least_k, proof = 1, None
    with data.round("weigh witnesses"):
        for offer in filter(None, offers):
            offer = replace(offer, bound=just_above(radius))
            if (needed := offer.centers_needed(z, heaviest_load(data, offer))) > least_k:
                least_k, proof = needed, offer
    answer = replace(answer, certificate=proof)
    return to_result(data, answer, None, job=job, z=z, effort=options.effort, target_radius=radius, least_k=least_k)


def _far_apart(data: Dataset, order: Answer, radius: float) -> Certificate:
    """No center can serve two picks that are more than twice the radius apart."""
    rows = order.centers[order.centers.scores > threshold_of(data.metric, radius)]
    return Certificate(radius, rows.features, np.ones(len(rows)), np.ones(len(rows), np.int64))
