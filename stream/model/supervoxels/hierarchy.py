"""Groups supervoxels into a tree whose coarse nodes seldom have to split."""

import numpy as np

from layerflow.model.supervoxels.energy import Problem, compiled

_LARGEST = (16, 256)  # members of a node, level by level
_DOUBT = 2.0


def build_tree(problem: Problem) -> np.ndarray:
    """Levels from the coarsest to the finest, as `solve_coarse_to_fine` takes them.

    A node comes out mixed if its members prefer different labels, or if its edges to other labels cost more
    than the least margin by which a member prefers its own. So only merges that avoid both are made.
    """
    costs = problem.costs[: problem.voxels, :-1]
    preferred = costs.argmin(axis=1).astype(np.int32)
    margins, exposures = _margins_and_exposures(problem.costs, *problem.graph, preferred, _DOUBT)
    first, second = _agreeing_pairs(problem.edges.indptr, problem.edges.indices, preferred)
    levels, sizes = [np.arange(problem.voxels, dtype=np.int32)], np.ones(problem.voxels, np.int32)
    for largest in _LARGEST:
        levels.append(levels[-1].copy())
        left = merge(first, second, levels[-1], sizes, largest, margins, exposures)
        first, second = first[:left], second[:left]
    return np.stack(levels[::-1])


@compiled
def merge(
    first: np.ndarray,
    second: np.ndarray,
    roots: np.ndarray,
    sizes: np.ndarray,
    largest: int,
    margins: np.ndarray,
    exposures: np.ndarray,
) -> int:
    """Joins the groups of each pair, in place, while a group's least margin covers its summed exposure.

    The pairs whose group would only be too large move to the front. Gives their count.
    """
    left = 0
    for pair in range(len(first)):
        one, two = first[pair], second[pair]
        while roots[one] != one:
            one = roots[one]
        while roots[two] != two:
            two = roots[two]
        margin, exposure = min(margins[one], margins[two]), exposures[one] + exposures[two]
        if one == two or exposure > margin:
            continue
        if sizes[one] + sizes[two] > largest:
            first[left], second[left] = one, two
            left += 1
            continue
        if sizes[one] < sizes[two]:
            one, two = two, one
        roots[two], margins[one], exposures[one] = one, margin, exposure
        sizes[one] += sizes[two]
    for node in range(len(roots)):
        while roots[roots[node]] != roots[node]:
            roots[node] = roots[roots[node]]
    return left


@compiled
def _margins_and_exposures(
    costs: np.ndarray,
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    preferred: np.ndarray,
    doubt: float,
) -> tuple[np.ndarray, np.ndarray]:
    voxels, mixed = len(preferred), costs.shape[1] - 1
    margins, exposures = np.empty(voxels, np.int32), np.zeros(voxels, np.int32)
    likely = np.empty(len(costs), np.int32)
    for node in range(voxels):
        second = costs[node, mixed]
        for label in range(mixed):
            if label != preferred[node]:
                second = min(second, costs[node, label])
        margins[node] = second - costs[node, preferred[node]]
    for node in range(voxels):
        against = total = 0
        for edge in range(starts[node], starts[node + 1]):
            if others[edge] < voxels:
                total += weights[edge]
                against += weights[edge] * (preferred[others[edge]] != preferred[node])
        likely[node] = preferred[node] if margins[node] >= doubt * against else mixed
    for clique in range(voxels, len(costs)):
        likely[clique] = likely[others[starts[clique]]]
        for edge in range(starts[clique], starts[clique + 1]):
            if likely[others[edge]] != likely[clique]:
                likely[clique] = mixed
    for node in range(voxels):
        for edge in range(starts[node], starts[node + 1]):
            if others[edge] < voxels:
                exposures[node] += weights[edge] * (likely[others[edge]] != preferred[node])
    return margins, exposures


@compiled
def _agreeing_pairs(
    starts: np.ndarray, others: np.ndarray, preferred: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.empty(len(others) // 2, np.int32), np.empty(len(others) // 2, np.int32)
    count = 0
    for node in range(len(preferred)):
        for edge in range(starts[node], starts[node + 1]):
            if others[edge] < node and preferred[others[edge]] == preferred[node]:
                first[count], second[count] = node, others[edge]
                count += 1
    return first[:count], second[:count]
