"""Solves over coarse supervoxels, and splits those that come out mixed until none does."""

import numpy as np
from scipy import sparse

from layerflow.model.supervoxels.energy import NEVER, Problem, Solver, compiled

_REACH = 1


def solve_coarse_to_fine(
    problem: Problem, tree: np.ndarray, solve: Solver, reach: int = _REACH
) -> np.ndarray:
    """Labels for the nodes of the finest problem.

    `tree` has a row for each level, from the coarsest to the finest, that names each finest supervoxel's
    ancestor by one of its members. After a split, only nodes within `reach` edges of it are solved again.
    """
    ancestors, fresh = tree[0].copy(), np.arange(problem.voxels)
    labels = np.zeros(len(problem.costs), np.int32)
    while len(fresh):
        coarse, nodes = coarsen(problem, ancestors)
        coarse_labels = np.empty(len(coarse.costs), np.int32)
        coarse_labels[nodes] = labels
        free = _within_reach(coarse, nodes[fresh], reach)
        coarse_labels[free] = solve(_with_the_rest_held(coarse, free, coarse_labels))
        labels = coarse_labels[nodes]
        fresh = np.flatnonzero(labels[: problem.voxels] == problem.mixed)
        _split(tree, ancestors, fresh)
    return labels


def coarsen(problem: Problem, ancestors: np.ndarray) -> tuple[Problem, np.ndarray]:
    """The problem over `ancestors`, whose energy is a lower bound, and the node that holds each finest one."""
    nodes, voxels, count = _number_nodes(problem.edges.indptr, problem.edges.indices, ancestors)
    costs = _sum_costs(problem.costs, nodes, problem.voxels, voxels, count)
    edges = sparse.csr_array(_sum_edges(*problem.graph, nodes, count), shape=(count, count))
    return Problem(costs, edges.T.tocsr(), voxels), nodes  # transposing sorts the rows


def _split(tree: np.ndarray, ancestors: np.ndarray, members: np.ndarray) -> None:
    """A node's children are on the first level where its members part."""
    for level in tree[1:]:
        parents = ancestors[members]
        parted = np.zeros(len(ancestors), bool)
        parted[parents[level[members] != level[parents]]] = True
        moved, members = members[parted[parents]], members[~parted[parents]]
        ancestors[moved] = level[moved]


def _within_reach(problem: Problem, nodes: np.ndarray, reach: int) -> np.ndarray:
    reached = np.zeros(len(problem.costs), bool)
    reached[nodes] = True
    for _ in range(reach):
        reached |= problem.edges @ reached > 0
    return reached


def _with_the_rest_held(problem: Problem, free: np.ndarray, labels: np.ndarray) -> Problem:
    if free.all():
        return problem
    rows, held = problem.edges[free], np.flatnonzero(~free & (labels != problem.mixed))
    votes = np.zeros((len(labels), problem.mixed), np.int32)
    votes[held, labels[held]] = 1
    support = rows @ votes
    costs = problem.costs[free]
    costs[:, :-1] += support.sum(axis=1, keepdims=True) - support
    return Problem(costs, rows[:, free], int(np.count_nonzero(free[: problem.voxels])))


@compiled
def _number_nodes(
    starts: np.ndarray, others: np.ndarray, ancestors: np.ndarray
) -> tuple[np.ndarray, int, int]:
    """A clique within one supervoxel costs nothing, whether that is mixed or not, so it becomes part of it."""
    nodes, count = np.empty(len(starts) - 1, np.int32), 0
    for voxel in range(len(ancestors)):
        if ancestors[voxel] == voxel:
            nodes[voxel] = count
            count += 1
    for voxel in range(len(ancestors)):
        nodes[voxel] = nodes[ancestors[voxel]]
    voxels = count
    for clique in range(len(ancestors), len(nodes)):
        nodes[clique] = nodes[others[starts[clique]]] if starts[clique] < starts[clique + 1] else 0
        for edge in range(starts[clique], starts[clique + 1]):
            if nodes[others[edge]] != nodes[clique]:
                nodes[clique] = count
                count += 1
                break
    return nodes, voxels, count


@compiled
def _sum_costs(fine: np.ndarray, nodes: np.ndarray, fine_voxels: int, voxels: int, count: int) -> np.ndarray:
    """The cheapest way to be mixed: each member takes its best label, and if they agree, one its second."""
    mixed = fine.shape[1] - 1
    costs = np.zeros((count, mixed + 1), np.int32)
    sizes, margins = np.zeros(count, np.int32), np.zeros(count, np.int32)
    for member in range(fine_voxels):
        node, best, second = nodes[member], NEVER, NEVER
        for label in range(mixed):
            cost = fine[member, label]
            costs[node, label] += cost
            best, second = min(best, cost), min(second, max(best, cost))
        costs[node, mixed] += best
        margins[node] = min(margins[node], second - best) if sizes[node] else second - best
        sizes[node] += 1
    for node in range(voxels):
        agree = False
        for label in range(mixed):
            agree |= costs[node, label] == costs[node, mixed]
        costs[node, mixed] = costs[node, mixed] + agree * margins[node] if sizes[node] > 1 else NEVER
    for clique in range(fine_voxels, len(nodes)):
        if nodes[clique] >= voxels:
            costs[nodes[clique], mixed] = fine[clique, mixed]
    return costs


@compiled
def _sum_edges(
    starts: np.ndarray, others: np.ndarray, weights: np.ndarray, nodes: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Each node's members form a list, and `slots` says where a neighbour stands in the latest row, from 1.
    last, before = np.zeros(count, np.int32), np.empty(len(nodes), np.int32)
    for member in range(len(nodes)):
        before[member], last[nodes[member]] = last[nodes[member]], member + 1
    rows, slots = np.zeros(count + 1, np.int32), np.zeros(count, np.int32)
    heads, sums = np.empty(len(others), np.int32), np.empty(len(others), np.int32)
    filled = 0
    for node in range(count):
        member = last[node] - 1
        while member >= 0:
            for edge in range(starts[member], starts[member + 1]):
                other = nodes[others[edge]]
                if other == node:
                    continue
                if slots[other] <= rows[node]:
                    heads[filled], sums[filled] = other, 0
                    filled += 1
                    slots[other] = filled
                sums[slots[other] - 1] += weights[edge]
            member = before[member] - 1
        rows[node + 1] = filled
    return sums[:filled], heads[:filled], rows
