"""Looking for a cover by swaps with row weights (after Zhang, Lü, Su and Li, IJCAI 2020).

Each move takes one uncovered row, and makes the best swap of a center for a candidate that covers
it. Rows that stay uncovered gain weight, which pushes the search out of local optima.
"""

import numpy as np

from kcenter_spark.geometry.arrays import Indices
from kcenter_spark.geometry.compiled import compiled, inlined
from kcenter_spark.geometry.edges import Edges, Members

MOST_TRIED = 64
VISIT_WORK = 4
HEAVIEST = 12
"""With outliers, a row weighs at most this many times its mass, or noise would draw every center."""
NEVER = -(1 << 62)


def search(
    edges: Edges, chosen: Indices, masses: Indices, weights: Indices, spare: int, work: float, seed: int
) -> tuple[bool, int]:
    """Swap `chosen` in place until rows of mass at most `spare` are uncovered. Returns success and the work done."""
    lists = edges.row_starts, edges.rows, edges.candidate_starts, edges.candidates
    is_covered, visits = _search(
        *lists, chosen, masses, weights, spare, int(work / VISIT_WORK), np.uint64(seed % 2**63 | 1)
    )
    return is_covered, visits * VISIT_WORK


@inlined
def _next(state: np.uint64) -> np.uint64:
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


@inlined
def _below(state: np.uint64, count: int) -> int:
    return int(np.int64(((state >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)))


@compiled
def _search(
    row_starts: Indices,
    rows: Members,
    candidate_starts: Indices,
    candidates: Members,
    chosen: Indices,
    masses: Indices,
    weights: Indices,
    spare: int,
    budget: int,
    state: np.uint64,
) -> tuple[bool, int]:
    m, k = len(masses), len(chosen)
    # A row's `owner` is the sum of the slots that cover it: its slot, when only one does.
    covers, owner = np.zeros(m, np.int32), np.zeros(m, np.int64)
    for slot in range(k):
        for edge in range(row_starts[chosen[slot]], row_starts[chosen[slot] + 1]):
            covers[rows[edge]] += 1
            owner[rows[edge]] += slot
    loss, kept, touched = np.zeros(k, np.int64), np.zeros(k, np.int64), np.zeros(k, np.int64)
    open_rows, place = np.zeros(m, np.int64), np.zeros(m, np.int64)
    opened = open_mass = 0
    for row in range(m):
        if covers[row] == 1:
            loss[owner[row]] += weights[row]
        elif covers[row] == 0:
            open_rows[opened], place[row] = row, opened
            opened += 1
            open_mass += masses[row]
    moved_at = np.zeros(len(row_starts) - 1, np.int64)

    work, step = m, 4
    while open_mass > spare and work < budget:
        step += 1
        state = _next(state)
        target = open_rows[_below(state, opened)]
        settled = step - 2 + (0 if state & np.uint64(1 << 20) else 1)  # What moved since may not move back yet.
        cheapest = 0
        for slot in range(k):
            if moved_at[chosen[slot]] < settled and (
                loss[slot] < loss[cheapest] or moved_at[chosen[cheapest]] >= settled
            ):
                cheapest = slot

        first, count = candidate_starts[target], candidate_starts[target + 1] - candidate_starts[target]
        best, best_age, added, dropped = NEVER, 0, -1, -1
        for attempt in range(min(count, MOST_TRIED)):
            state = _next(state)
            candidate = candidates[first + (attempt if count <= MOST_TRIED else _below(state, count))]
            if moved_at[candidate] >= settled:
                continue
            gain = neighbours = 0
            for edge in range(row_starts[candidate], row_starts[candidate + 1]):
                row = rows[edge]
                if covers[row] == 1:
                    if kept[owner[row]] == 0:
                        touched[neighbours] = owner[row]
                        neighbours += 1
                    kept[owner[row]] += weights[row]
                elif covers[row] == 0:
                    gain += weights[row]
            work += row_starts[candidate + 1] - row_starts[candidate] + 10
            for index in range(neighbours + 1):
                slot = touched[index] if index < neighbours else cheapest
                value, age = gain - loss[slot] + kept[slot], moved_at[candidate] + moved_at[chosen[slot]]
                kept[slot] = 0
                if (moved_at[chosen[slot]] < settled or k <= 2) and (
                    value > best or (value == best and age < best_age)
                ):
                    best, best_age, added, dropped = value, age, candidate, slot
        work += k // 2 + 30

        # Without outliers every row must be covered, so even a losing swap is a step forward.
        if added >= 0 and (spare == 0 or best >= 0):
            for change in (1, -1):
                center = added if change == 1 else chosen[dropped]
                moved_at[center] = step
                for edge in range(row_starts[center], row_starts[center + 1]):
                    row = rows[edge]
                    if covers[row] == 1:
                        loss[owner[row]] -= weights[row]
                    elif covers[row] == 0:
                        opened -= 1
                        open_rows[place[row]], place[open_rows[opened]] = open_rows[opened], place[row]
                        open_mass -= masses[row]
                    covers[row] += change
                    owner[row] += change * dropped
                    if covers[row] == 1:
                        loss[owner[row]] += weights[row]
                    elif covers[row] == 0:
                        open_rows[opened], place[row] = row, opened
                        opened += 1
                        open_mass += masses[row]
            chosen[dropped] = added
        if spare == 0 and best <= 0:
            for index in range(opened):
                weights[open_rows[index]] += 1
            work += opened
        elif best < 0 and weights[target] < HEAVIEST * masses[target]:
            weights[target] += masses[target]
    return open_mass <= spare, work
