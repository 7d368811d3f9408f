"""Baselines that use only scikit-learn and SciPy."""

from itertools import product

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import pdist
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVC

N_SCORED_SAMPLES = 200
# The grid of a selection by labels.
LABELED_NEIGHBORS = 64
LABELED_REGS = (0.01, 1e-5)
DIMENSION_STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
# Eigenvalues below this fraction of the largest magnitude have a logarithm of zero.
MIN_EIGENVALUE_RATIO = 1e-10


def make_lle(n_neighbors, n_components, reg=1e-3, n_jobs=None, solver="arpack"):
    """Return scikit-learn's LLE estimator, with a fixed seed."""
    return LocallyLinearEmbedding(
        n_neighbors=n_neighbors,
        n_components=n_components,
        reg=reg,
        eigen_solver=solver,
        random_state=0,
        n_jobs=n_jobs,
    )


def run_grid_search(X, n_neighbors, n_components, reg, n_jobs=None, solver="arpack"):
    """Fit once per (k, reg), and return the residual variance of the leading d coordinates."""
    distances = pdist(X[:N_SCORED_SAMPLES])
    residual_variances = []
    for k, regularization in product(n_neighbors, reg):
        model = make_lle(k, max(n_components), regularization, n_jobs, solver)
        Y = model.fit_transform(X)[:N_SCORED_SAMPLES]
        for d in n_components:
            correlation = np.corrcoef(distances, pdist(Y[:, :d]))[0, 1]
            residual_variances.append(1 - correlation**2)
    return residual_variances


def list_dimensions(X):
    """Return the `DIMENSION_STEPS` that scikit-learn's LLE accepts for X."""
    return [d for d in DIMENSION_STEPS if d <= X.shape[1]]


def run_expert_search(X, y, n_jobs=None, solver="arpack"):
    """Fit LLE once per reg at the largest d, and cross-validate an SVM on its leading columns."""
    dimensions = list_dimensions(X)
    scores = {}
    for reg in LABELED_REGS:
        Y = scale(make_lle(LABELED_NEIGHBORS, dimensions[-1], reg, n_jobs, solver).fit_transform(X))
        for d in dimensions:
            scores[reg, d] = cross_val_score(LinearSVC(), Y[:, :d], y, cv=3, n_jobs=n_jobs).mean()
    return max(scores, key=scores.get)


def run_pipeline_search(X, y, n_jobs=None, solver="arpack"):
    """Search the grid of `run_expert_search` with `GridSearchCV`, which refits LLE every time."""
    lle = make_lle(LABELED_NEIGHBORS, 2, solver=solver)
    pipeline = Pipeline([("lle", lle), ("scaler", StandardScaler()), ("svm", LinearSVC())])
    grid = {"lle__reg": LABELED_REGS, "lle__n_components": list_dimensions(X)}
    return GridSearchCV(pipeline, grid, cv=3, n_jobs=n_jobs).fit(X, y).best_params_


def compute_log_geodesics(values, tails, heads):
    """Return the matrix logarithm of the shortest paths along the edges from `tails` to `heads`."""
    n_samples = len(values)
    lengths = np.linalg.norm(values[tails] - values[heads], axis=1)
    graph = csr_array((lengths, (tails, heads)), shape=(n_samples, n_samples))
    eigenvalues, eigenvectors = np.linalg.eigh(dijkstra(graph, directed=False))
    magnitudes = np.abs(eigenvalues)
    is_nonzero = magnitudes > MIN_EIGENVALUE_RATIO * magnitudes.max()
    return (eigenvectors * np.log(np.where(is_nonzero, magnitudes, 1))) @ eigenvectors.T


def compute_per_feature_costs(X, n_neighbors, n_components):
    """Return the published cost of each (k, d), with one LLE fit per k and shared logarithms."""
    costs = []
    for k in n_neighbors:
        adjacency = kneighbors_graph(X, k)
        tails, heads = triu(adjacency + adjacency.T).nonzero()
        feature_logs = [compute_log_geodesics(column[:, None], tails, heads) for column in X.T]
        Y = make_lle(k, max(n_components)).fit_transform(X)
        for d in n_components:
            embedding_log = compute_log_geodesics(Y[:, :d], tails, heads)
            costs.append(sum(np.linalg.norm(log - embedding_log) for log in feature_logs))
    return costs
