"""Undirected neighbor graphs, and shortest paths in them."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.sparse import csgraph, csr_array

from lemdim.core.arrays import BoolArray, FloatArray, IndexArray, UInt32Array
from lemdim.core.jit import compile_kernel
from lemdim.core.simd import allocate_aligned, is_any_less, load_vector, store_vector
from lemdim.geometry.neighbors import Neighbors
from lemdim.geometry.points import BasePoints

# Most shortest edges between connected components are among this many nearest neighbors.
N_BRIDGE_NEIGHBORS = 16
# The number of landmarks whose paths are relaxed together, in one SIMD vector.
N_LANDMARKS = 48


@dataclass(frozen=True)
class Graph:
    """An undirected graph with edge lengths.

    Attributes
    ----------
    n_nodes : int
        The number of nodes.
    edges : ndarray of shape (n_edges, 2)
        Each edge once, as (i, j) with i < j, in lexicographic order.
    lengths : ndarray of shape (n_edges,)
        The length of each edge, which may be zero.
    """

    n_nodes: int
    edges: IndexArray
    lengths: FloatArray

    @classmethod
    def from_arcs(
        cls, n_nodes: int, tails: IndexArray, heads: IndexArray, lengths: FloatArray
    ) -> "Graph":
        """Build a graph from directed arcs. Of those that join two nodes, the first is used."""
        keys = np.minimum(tails, heads) * n_nodes + np.maximum(tails, heads)
        keys, first_arcs = np.unique(keys, return_index=True)
        return cls(n_nodes, np.column_stack(np.divmod(keys, n_nodes)), lengths[first_arcs])

    @classmethod
    def from_neighbors(cls, neighbors: Neighbors, where: BoolArray | bool = True) -> "Graph":
        """Join each node to its neighbors, or to those that the (n_nodes, k) mask selects."""
        tails, ranks = np.nonzero(np.broadcast_to(where, neighbors.indices.shape))
        heads = neighbors.indices[tails, ranks]
        lengths = neighbors.distances[tails, ranks]
        return cls.from_arcs(len(neighbors.indices), tails, heads, lengths)

    @classmethod
    def from_mutual_neighbors(cls, neighbors: Neighbors) -> "Graph":
        """Join mutual neighbors, and each node to its nearest, so that no node is isolated."""
        is_edge = neighbors.distances <= neighbors.distances[neighbors.indices, -1]
        is_edge[:, 0] = True
        return cls.from_neighbors(neighbors, is_edge)

    def __or__(self, other: "Graph") -> "Graph":
        tails, heads = np.concatenate([self.edges, other.edges]).T
        lengths = np.concatenate([self.lengths, other.lengths])
        return Graph.from_arcs(self.n_nodes, tails, heads, lengths)

    def to_sparse_matrix(self) -> csr_array:
        """Return the upper triangular matrix of edge lengths, for `scipy.sparse.csgraph`."""
        tails, heads = self.edges.T.astype(np.int32, order="C")  # The tails are sorted.
        row_starts = tails.searchsorted(np.arange(self.n_nodes + 1)).astype(np.int32)
        return csr_array((self.lengths, heads, row_starts), shape=(self.n_nodes, self.n_nodes))

    def find_components(self) -> IndexArray:
        """Return each node's connected component, numbered in order of first appearance."""
        if not len(self.edges):
            return np.arange(self.n_nodes)
        _, labels = csgraph.connected_components(self.to_sparse_matrix(), directed=False)
        return np.asarray(labels, np.intp)


def build_connected_neighbor_graph(points: BasePoints, k: int) -> Graph:
    """Return the k-nearest-neighbor graph, with its components joined by their shortest edges."""
    return join_components(Graph.from_neighbors(points.find_neighbors(k)), points)


def join_components(graph: Graph, points: BasePoints, max_length: float = np.inf) -> Graph:
    """Join each component to its nearest one (Borůvka), by edges of at most `max_length`."""
    while (labels := graph.find_components()).any():
        tails, heads, lengths = _find_shortest_bridges(points, labels)
        is_added = lengths <= max_length
        if not is_added.any():
            break
        graph |= Graph.from_arcs(len(points), tails[is_added], heads[is_added], lengths[is_added])
    return graph


def close_loop(graph: Graph, points: BasePoints, k: int) -> Graph:
    """Join the two ends of the longest shortest path, if they are mutual k-nearest neighbors.

    Random samples of a closed curve leave an interval that a small neighborhood does not span.
    """
    matrix = graph.to_sparse_matrix()
    tail = csgraph.dijkstra(matrix, directed=False, indices=0).argmax()
    head = csgraph.dijkstra(matrix, directed=False, indices=tail).argmax()
    ends = np.array([tail, head])
    neighbors = points.search(ends, np.arange(len(points)), k + 1)
    is_opposite_end = neighbors.indices == ends[::-1, None]
    if not is_opposite_end.any(axis=1).all():
        return graph
    lengths = neighbors.distances[is_opposite_end]
    return graph | Graph.from_arcs(len(points), ends, ends[::-1], lengths)


def compute_spanning_tree(points: BasePoints) -> IndexArray:
    """Return the edges of the exact minimum spanning tree, of shape (2, n_points − 1)."""
    matrix = build_connected_neighbor_graph(points, 1).to_sparse_matrix()
    # Edges of equal length can form a cycle, which this removes.
    return np.array(csgraph.minimum_spanning_tree(matrix).nonzero(), dtype=np.intp)


def _find_shortest_bridges(
    points: BasePoints, labels: IndexArray
) -> tuple[IndexArray, IndexArray, FloatArray]:
    """Return the tail, head and length of the shortest edge that leaves each component.

    The largest component is skipped, because the edges of the others reach it.
    """
    indices, distances = points.find_neighbors(min(N_BRIDGE_NEIGHBORS, len(points) - 1))
    nodes = np.arange(len(points))
    sizes = np.bincount(labels)
    is_bridge = labels[indices] != labels[:, None]
    first_ranks = is_bridge.argmax(axis=1)
    heads = indices[nodes, first_ranks]
    lengths = np.where(is_bridge, distances, np.inf)[nodes, first_ranks]

    # A node whose neighbors are all nearer than its component's best bridge may have a shorter one.
    min_lengths = np.full(len(sizes), np.inf)
    np.minimum.at(min_lengths, labels, lengths)
    is_active = labels != sizes.argmax()
    is_unresolved = is_active & (distances[:, -1] < min_lengths[labels])
    # Components with such nodes are numbered from 1, and the rest 0. Two different numbers differ
    # in some bit, so two searches for each bit cover all pairs of components.
    has_unresolved = np.bincount(labels, is_unresolved) > 0
    codes = np.cumsum(has_unresolved) * has_unresolved
    for bit, bit_value in product(range(int(codes.max()).bit_length()), (0, 1)):
        has_bit_value = (codes[labels] >> bit) & 1 == bit_value
        sources = nodes[has_bit_value & is_unresolved]
        targets = nodes[~has_bit_value]
        if len(sources):
            nearest = points.search(sources, targets, 1)
            is_shorter = nearest.distances[:, 0] < lengths[sources]
            heads[sources[is_shorter]] = targets[nearest.indices[is_shorter, 0]]
            lengths[sources[is_shorter]] = nearest.distances[is_shorter, 0]

    order = np.argsort(lengths, kind="stable")
    _, first_in_component = np.unique(labels[order], return_index=True)
    tails = order[first_in_component]
    tails = tails[is_active[tails]]
    return tails, heads[tails], lengths[tails]


@dataclass(frozen=True)
class _AdjacencyList:
    """Both directions of every edge, in CSR form.

    The arcs of node i are ``starts[i]:starts[i + 1]``. `targets` and `edge_indices`, each of shape
    (2 · n_edges,), give an arc's head and its edge.
    """

    starts: UInt32Array
    targets: UInt32Array
    edge_indices: IndexArray

    @classmethod
    def from_edges(cls, n_nodes: int, edges: IndexArray) -> "_AdjacencyList":
        endpoints = edges.ravel()
        order = np.argsort(endpoints, kind="stable")
        starts = endpoints[order].searchsorted(np.arange(n_nodes + 1))
        targets = endpoints[order ^ 1]  # An edge's two endpoints differ in the lowest index bit.
        return cls(starts.astype(np.uint32), targets.astype(np.uint32), order // 2)


class LandmarkShortestPaths:
    """Shortest paths between the nodes `landmarks`, for fixed edges with varying lengths."""

    def __init__(self, graph: Graph, landmarks: IndexArray) -> None:
        # In this order most of a shortest path runs in one direction, so few passes are needed.
        order = csgraph.reverse_cuthill_mckee(graph.to_sparse_matrix())
        new_indices = np.argsort(order)
        self._n_nodes = graph.n_nodes
        self._landmarks = new_indices[landmarks]
        self._adjacency = _AdjacencyList.from_edges(graph.n_nodes, new_indices[graph.edges])

    def __call__(self, lengths: FloatArray) -> FloatArray:
        """Return the path lengths between the m landmarks, in the dtype of `lengths`.

        Edge lengths of shape (n_edges,) give (m, m), and (n_graphs, n_edges) give (n_graphs, m, m).
        """
        adjacency = self._adjacency
        landmarks = self._landmarks
        n_landmarks = len(landmarks)
        arc_lengths = np.atleast_2d(lengths).take(adjacency.edge_indices, axis=1)
        matrices = np.empty((len(arc_lengths), n_landmarks, n_landmarks), lengths.dtype)
        distances = allocate_aligned((self._n_nodes, N_LANDMARKS), lengths.dtype)
        for matrix, graph_lengths in zip(matrices, arc_lengths, strict=True):
            for start in range(0, n_landmarks, N_LANDMARKS):
                sources = landmarks[start : start + N_LANDMARKS]
                distances.fill(np.inf)
                _relax_paths(distances, sources, adjacency.starts, adjacency.targets, graph_lengths)
                matrix[start : start + N_LANDMARKS] = distances[landmarks, : len(sources)].T
        return matrices.reshape((*lengths.shape[:-1], n_landmarks, n_landmarks))


def find_geodesic_neighbors(graph: Graph, k: int) -> IndexArray:
    """Return each node's k nearest other nodes by path length, (n_nodes, k), if connected."""
    adjacency = _AdjacencyList.from_edges(graph.n_nodes, graph.edges)
    arc_lengths = graph.lengths[adjacency.edge_indices]
    return _run_truncated_dijkstra(adjacency.starts, adjacency.targets, arc_lengths, k)


@compile_kernel
def _relax_paths(
    distances: FloatArray,
    sources: IndexArray,
    starts: UInt32Array,
    targets: UInt32Array,
    lengths: FloatArray,
) -> None:
    """Run Bellman-Ford from all `sources` at once, in alternating forward and backward passes.

    `distances`, of shape (n_nodes, N_LANDMARKS), must be infinite, and receives one column for each
    source. An arc is relaxed only if its target has changed since the node's last visit.
    """
    n_nodes = len(distances)
    change_times = np.zeros(n_nodes, np.uint32)
    visit_times = np.zeros(n_nodes, np.uint32)
    for column in range(len(sources)):
        distances[sources[column], column] = 0
        change_times[sources[column]] = 1
    pending_arcs = np.empty(len(targets) + 1, np.uint32)
    time = 1
    is_forward = True
    has_changed = True
    while has_changed:
        has_changed = False
        for step in range(n_nodes):
            node = np.uint32(step if is_forward else n_nodes - 1 - step)
            n_pending = np.uint64(0)
            last_visit = visit_times[node]
            for arc in range(starts[node], starts[node + 1]):
                pending_arcs[n_pending] = arc
                n_pending += np.uint64(change_times[targets[arc]] > last_visit)
            previous = load_vector(N_LANDMARKS, distances, node)
            best = previous
            for index in range(n_pending):
                arc = pending_arcs[index]
                best = min(best, load_vector(N_LANDMARKS, distances, targets[arc]) + lengths[arc])
            time += 1
            visit_times[node] = time
            if is_any_less(best, previous):
                store_vector(best, distances, node)
                change_times[node] = time
                has_changed = True
        is_forward = not is_forward


@compile_kernel
def _run_truncated_dijkstra(
    starts: UInt32Array, targets: UInt32Array, lengths: FloatArray, k: int
) -> IndexArray:
    """Run Dijkstra from each node, with a sorted list of only the k + 1 nearest as the queue."""
    n_nodes = len(starts) - 1
    nearest = np.empty((n_nodes, k + 1), np.intp)
    distances = np.empty(k + 1, np.float64)
    for source in range(n_nodes):
        nodes = nearest[source]
        nodes[0] = source
        distances[0] = 0.0
        n_queued = 1
        for rank in range(k):
            for arc in range(starts[nodes[rank]], starts[nodes[rank] + 1]):
                target = targets[arc]
                distance = distances[rank] + lengths[arc]
                if n_queued > k and distance >= distances[k]:
                    continue
                slot = 0
                while slot < n_queued and nodes[slot] != target:
                    slot += 1
                if slot == n_queued:
                    slot = min(n_queued, k)
                    n_queued = min(n_queued + 1, k + 1)
                elif distance >= distances[slot]:
                    continue
                while distances[slot - 1] > distance:
                    nodes[slot] = nodes[slot - 1]
                    distances[slot] = distances[slot - 1]
                    slot -= 1
                nodes[slot] = target
                distances[slot] = distance
    return nearest[:, 1:]
