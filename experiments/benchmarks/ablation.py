"""Change each constant of the default selection in turn, and measure the effect.

    python experiments/benchmarks/ablation.py DATA_DIRECTORY {detail,shape}

writes the tables of that answer in docs/benchmark.md. It patches lemdim's internal constants, and
uses only the data on which they were tuned.
"""

import argparse
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import instruments
import joblib
import labelled
import latent_recovery
import numpy as np
import pandas as pd
import shapes
from real_data import is_regression, iter_labeled_parts, iter_recordings
from reporting import publish_section
from runner import format_table
from sklearn.datasets import make_swiss_roll

import lemdim
from lemdim.core.hyperparameters import LOW_REG, NeighborhoodParameters
from lemdim.search.detail_search import DETAIL_NEIGHBORHOOD
from lemdim.search.search_space import DEFAULT_NEIGHBORHOODS

SEED = 200
MAX_TARGET_DIMENSION = 6

select_dimension = partial(lemdim.select_dimension, cross_check=False, n_jobs=1)


def compute_zero_costs(_criterion, _embedding, dimensions):
    """Stand in for one term of `GeodesicCost`, to remove it from the cost."""
    return np.zeros(len(dimensions))


def patch_penalty(penalty):
    """Return the patch that sets the dimension penalty."""
    return {"criteria.selection_rules.compute_dimension_penalty.__defaults__": (penalty,)}


def remove_cost_term(method_name, penalty):
    """Return the patches that zero a method of `GeodesicCost`, and set the dimension penalty."""
    target = f"criteria.geodesic.GeodesicCost.{method_name}"
    return {target: compute_zero_costs} | patch_penalty(penalty)


def limit_neighborhoods(min_neighbors=0, max_neighbors=np.inf):
    """Return the patch that restricts the default grid to a range of `n_neighbors`."""
    neighborhoods = tuple(
        parameters
        for parameters in DEFAULT_NEIGHBORHOODS
        if min_neighbors <= parameters.n_neighbors <= max_neighbors
    )
    return {"search.search_space.DEFAULT_NEIGHBORHOODS": neighborhoods}


def patch_detail_neighborhoods(k=64, reg=0.01):
    """Return the patches that set the detail's k, and the larger of its two values of reg."""
    return {
        "search.detail_search.DETAIL_NEIGHBORHOOD": NeighborhoodParameters(k, reg),
        "search.detail_search.LOW_REG_NEIGHBORHOOD": NeighborhoodParameters(k, LOW_REG),
    }


# Each ablation maps dotted paths within lemdim to their replacements. When a term is removed, the
# dimension penalty is lowered by about that term's fraction of the cost.
SHAPE_ABLATIONS = {
    "Default": {},
    "Dimension penalty 0.55": patch_penalty(0.55),
    "Dimension penalty 0.85": patch_penalty(0.85),
    "No Log-Euclidean term": remove_cost_term("_compute_log_euclidean_distance", penalty=0.41),
    "No reconstruction term": remove_cost_term("_compute_reconstruction_error", penalty=0.42),
    "No residual-variance term": remove_cost_term("_compute_residual_variance", penalty=0.55),
    "No matrix logarithm": {"criteria.geodesic.map_eigenvalues": lambda kernels, _: kernels},
    "Eigenvalue offset 0.03": {"criteria.geodesic.EIGENVALUE_OFFSET": 0.03},
    "Graph of 20 neighbors": {"criteria.base.GRAPH_NEIGHBORS": 20},
    "Neighborhoods of 16": {"criteria.geodesic.NEIGHBORHOOD_SIZE": 16},
    "Reconstruction from d + 2": {
        "geometry.barycenter.count_reconstruction_neighbors": lambda d: d + 2
    },
    "Reconstruction with reg = 1": {"geometry.barycenter.RECONSTRUCTION_REG": 1},
    "No k below 8": limit_neighborhoods(min_neighbors=8),
    "No k above 12": limit_neighborhoods(max_neighbors=12),
}
UNLABELED_ABLATIONS = {
    "Default": {},
    "Error tolerance 0.1": {"criteria.reconstruction.ERROR_TOLERANCE": 0.1},
    "Error tolerance 0.4": {"criteria.reconstruction.ERROR_TOLERANCE": 0.4},
    "Sufficient error 0": {"criteria.reconstruction.SUFFICIENT_ERROR": 0},
    "Sufficient error 0.4": {"criteria.reconstruction.SUFFICIENT_ERROR": 0.4},
    "Detail's k = 12": patch_detail_neighborhoods(k=12),
}
LABELED_ABLATIONS = {
    "Default": {},
    "Score tolerance 0.02": {"evaluation.validation.SCORE_TOLERANCE": 0.02},
    "No margin for reg = 1e-5": {"evaluation.validation.LOW_REG_MARGIN": 0},
    "No reg = 1e-5": {"search.detail_search.LOW_REG_NEIGHBORHOOD": DETAIL_NEIGHBORHOOD},
    "No refitting in the folds": {"evaluation.validation.MAX_POINTS_FOR_REFITTING": 0},
    "Detail's k = 12": patch_detail_neighborhoods(k=12),
    "Detail's reg = 0.1": patch_detail_neighborhoods(reg=0.1),
}


def iter_tuning_manifolds():
    """Yield the correct dimension and X of each low-dimensional manifold used for tuning."""
    for name, manifold in shapes.TUNING.items():
        if manifold.target_dimension <= MAX_TARGET_DIMENSION:
            yield manifold.target_dimension, shapes.make_shape(name, "noisy", n=500, seed=SEED)


def iter_tuning_datasets(data_directory):
    """Yield the kind, the correct dimensions and X of each dataset that was used for tuning."""
    for target_dimension, X in iter_tuning_manifolds():
        yield "Manifolds", (target_dimension,), X
    for seed in range(6):
        X, _ = make_swiss_roll(400, random_state=seed)
        yield "Swiss rolls", (2,), X
    for name in ("flat 16-cube", "bent 10-cube"):
        X = shapes.make_high_dimensional(name, n=800, seed=SEED)
        yield "High-dimensional", (shapes.HIGH_DIMENSIONAL[name].target_dimension,), X
    for name, instrument in instruments.TUNING.items():
        X = instruments.make_recording(name, noise=0.4, n=300, seed=SEED)
        yield "Instruments", (instrument.target_dimension,), X
    for recording in iter_recordings(data_directory):
        if not recording.held_out:
            kind = "COIL-20" if recording.is_coil else "Recordings"
            yield kind, recording.target_dimensions, recording.X


def count_correct_dimensions(data_directory):
    """Count the correct selections by kind of dataset."""
    outcomes = defaultdict(list)
    for kind, target_dimensions, X in iter_tuning_datasets(data_directory):
        result = select_dimension(X, goal="shape")
        outcomes[kind].append(result.n_components in target_dimensions)
    return {f"{kind} ({len(is_correct)})": sum(is_correct) for kind, is_correct in outcomes.items()}


def score_without_labels(data_directory):
    """Return the latent recovery on the tuning recordings, and the exact count on the manifolds."""
    runs = []
    for case in latent_recovery.iter_recording_cases(data_directory):
        if case.description["part"] == "tuning":
            X, latent = case.load()
            scorer = latent_recovery.RecoveryScorer(X, latent)
            row = scorer.score_embedding("lemdim", select_dimension(X).embedding)
            runs.append(case.description | row)
    is_exact = [select_dimension(X).n_components == d for d, X in iter_tuning_manifolds()]
    return {
        f"Recordings ({len(runs)})": latent_recovery.format_retention(pd.DataFrame(runs)),
        f"Manifolds ({len(is_exact)})": sum(is_exact),
    }


def score_with_labels(data_directory):
    """Return the mean score and d on every second tuning dataset, by type of label."""
    names = [name for name, part in iter_labeled_parts(data_directory) if part == "tuning"]
    runs = defaultdict(list)
    for name in names[::2]:
        split = labelled.OuterSplit(name, data_directory, SEED)
        row = split.score_reducer(lemdim.DimensionSelector(n_jobs=1), has_labels=True)
        runs["Targets, R²" if is_regression(name) else "Classes, accuracy"].append(row)
    return {
        f"{label} ({len(rows)})": labelled.format_score(pd.DataFrame(rows))
        for label, rows in runs.items()
    }


def run_ablation(name, patches, evaluate, data_directory):
    """Return the table row of `evaluate(data_directory)` with `patches` applied to lemdim."""
    with ExitStack() as stack:
        for target, value in patches.items():
            stack.enter_context(patch(f"lemdim.{target}", value))
        return {"Change": name} | evaluate(data_directory)


# For each answer: the marker, the ablations and the evaluation of each of its tables.
TABLES = {
    "detail": [
        ("ablation-without-labels", UNLABELED_ABLATIONS, score_without_labels),
        ("ablation-with-labels", LABELED_ABLATIONS, score_with_labels),
    ],
    "shape": [("ablation-shape", SHAPE_ABLATIONS, count_correct_dimensions)],
}


def main():
    parser = argparse.ArgumentParser(description="Change each constant of one answer in turn.")
    parser.add_argument("data_directory")
    parser.add_argument("answer", choices=TABLES)
    arguments = parser.parse_args()
    for marker, ablations, evaluate in TABLES[arguments.answer]:
        rows = joblib.Parallel(n_jobs=-1)(
            joblib.delayed(run_ablation)(name, patches, evaluate, arguments.data_directory)
            for name, patches in ablations.items()
        )
        table = format_table(pd.DataFrame(rows))
        print(table, end="\n\n")
        publish_section("benchmark.md", marker, table)


if __name__ == "__main__":
    main()
