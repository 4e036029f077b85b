"""A Potts model on a graph, minimized by alpha-expansion (Boykov, Veksler and Zabih)."""

import numpy as np
import scipy.sparse
from scipy.sparse import csgraph

# SciPy's flows are 32-bit integers. Capacities are scaled to sum to this, so that none overflows.
_TOTAL_CAPACITY = 2**29


def minimize_potts(unary: np.ndarray, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Labels the nodes of a graph with minimal energy.

    Args:
        unary: float [nodes, labels], the cost of each label at each node.
        edges: int [edges, 2], the node indices of each edge.
        weights: float [edges], the cost of an edge whose two labels differ.

    Returns:
        int [nodes]. The energy is optimal for two labels, and at most twice the optimum for more.
    """
    label_count = unary.shape[1]
    labels: np.ndarray = unary.argmin(axis=1)
    energy = _compute_energy(labels, unary, edges, weights)
    alpha = 0
    converged_count = 0  # Consecutive labels whose expansion cannot lower the energy.
    while converged_count < label_count:
        expanded = np.where(_solve_expansion(labels, alpha, unary, edges, weights), alpha, labels)
        expanded_energy = _compute_energy(expanded, unary, edges, weights)
        if expanded_energy < energy:
            labels = expanded
            energy = expanded_energy
            converged_count = 1
        else:
            converged_count += 1
        alpha = (alpha + 1) % label_count
    return labels


def _compute_energy(
    labels: np.ndarray, unary: np.ndarray, edges: np.ndarray, weights: np.ndarray
) -> float:
    is_cut = labels[edges[:, 0]] != labels[edges[:, 1]]
    return float(unary[np.arange(len(unary)), labels].sum() + weights[is_cut].sum())


def _solve_expansion(
    labels: np.ndarray, alpha: int, unary: np.ndarray, edges: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Returns which nodes switch to `alpha`, bool [nodes]: the sink side of a minimum cut."""
    nodes = np.arange(len(labels))
    first, second = edges.T
    source = len(labels)
    sink = source + 1
    # An edge's cost, depending on which of its two nodes switch (Kolmogorov and Zabih).
    cost_if_neither = weights * (labels[first] != labels[second])
    cost_if_second = weights * (labels[first] != alpha)
    cost_if_first = weights * (labels[second] != alpha)
    switch_costs = (
        unary[:, alpha]
        - unary[nodes, labels]
        + np.bincount(first, cost_if_first - cost_if_neither, len(nodes))
        - np.bincount(second, cost_if_first, len(nodes))
    )
    tails = np.concatenate([first, np.where(switch_costs > 0, source, nodes)])
    heads = np.concatenate([second, np.where(switch_costs > 0, nodes, sink)])
    edge_capacities = cost_if_second + cost_if_first - cost_if_neither
    capacities = np.concatenate([edge_capacities, np.abs(switch_costs)])
    capacities = np.rint(capacities / max(capacities.sum(), 1e-30) * _TOTAL_CAPACITY)
    graph = scipy.sparse.csr_array(
        (capacities.astype(np.int32), (tails.astype(np.int32), heads.astype(np.int32))),
        shape=(sink + 1, sink + 1),
    )
    residual_graph = graph - csgraph.maximum_flow(graph, source, sink).flow > 0
    source_side = csgraph.breadth_first_order(residual_graph, source, return_predecessors=False)
    return ~np.isin(nodes, source_side)
