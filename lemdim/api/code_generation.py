"""Python code that reproduces a selected embedding."""

from collections.abc import Mapping

import numpy as np

from lemdim.core.limits import DEFAULT_MAX_SAMPLES, METHOD_NAMES
from lemdim.core.records import SelectionRecord
from lemdim.eigensolvers.dispatch import compute_smallest_eigenvectors
from lemdim.embedding.lle import build_alignment_matrix
from lemdim.geometry.barycenter import compute_reconstruction_weights
from lemdim.geometry.points import CoordinatePoints
from lemdim.model.out_of_sample import OutOfSampleMapper
from lemdim.preprocessing.encoders import FeaturePointEncoder

# Only scikit-learn's dense solver has no tolerance and no seed. Above this many samples it is slow.
MAX_SCIKIT_LEARN_SAMPLES = 2000
# Its squared distances are rounded relative to the samples' squared norms, and its eigenvalues
# relative to the largest. Smaller relative gaps are ties, which it may break differently.
MIN_DISTANCE_GAP = 1e-13
MIN_EIGENVALUE_GAP = 1e-12
# It squares the values without rescaling, so their binary exponent must be within this.
MAX_EXPONENT = 100
SELECTOR_DEFAULTS = {
    "method": "lle",
    "metric": "euclidean",
    "max_samples": DEFAULT_MAX_SAMPLES,
    "random_state": 0,
    "missing": "auto",
    "categories": None,
    "drop": None,
}
LINE_LENGTH = 80
INDENT = "    "
SCIKIT_LEARN_TEMPLATE = """from sklearn.manifold import LocallyLinearEmbedding
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

model = make_pipeline(
{scaler}    LocallyLinearEmbedding(
        {arguments}
    ),
    StandardScaler(),  # Unit variance, as in lemdim. A column's sign may differ.
)"""


def generate_selector_code(record: SelectionRecord, standardised: bool) -> str | None:
    """Return code that binds `model` to a `DimensionSelector`; None for a custom transformer."""
    settings: Mapping[str, object] = record["settings"]
    if settings["method"] not in METHOD_NAMES:
        return None
    arguments = _get_hyperparameter_arguments(record)
    for name, default in SELECTOR_DEFAULTS.items():
        if settings.get(name, default) != default:
            arguments[name] = settings[name]
    if standardised or settings["standardise"]:
        arguments["standardise"] = True
    lines = _wrap_arguments(arguments)
    return f"from lemdim import DimensionSelector\n\nmodel = DimensionSelector(\n{lines}\n)"


def generate_scikit_learn_code(record: SelectionRecord, standardised: bool) -> str:
    """Return code that binds `model` to a pipeline around scikit-learn's LLE."""
    is_scaled = standardised or record["settings"]["standardise"]
    arguments = _get_hyperparameter_arguments(record) | {"eigen_solver": "dense"}
    return SCIKIT_LEARN_TEMPLATE.format(
        scaler="    StandardScaler(),\n" if is_scaled else "",
        arguments=_format_arguments(arguments),
    )


def is_reproduced_by_scikit_learn(record: SelectionRecord, mapper: OutOfSampleMapper) -> bool:
    """Return whether every sample was fitted as given, and no tie leaves a choice to the solver."""
    points = mapper.points
    encoder = mapper.encoder
    n_neighbors = mapper.n_neighbors
    n_components = record["n_components"]
    if not (
        record["settings"]["method"] == "lle"
        and record["settings"]["metric"] == "euclidean"
        and max(n_neighbors, n_components) + 2 < len(points) == record["n_samples"]
        and len(points) <= MAX_SCIKIT_LEARN_SAMPLES
        and record["n_groups"] == 1
        and record["unique"]
        and record["preparation"]["is_plain"]
        and isinstance(points, CoordinatePoints)
        and isinstance(encoder, FeaturePointEncoder)
        and not encoder.is_sparse
        and abs(encoder.exponent) < MAX_EXPONENT
    ):
        return False

    neighbors = points.find_neighbors(n_neighbors + 1)
    uncentered = points.values + np.ldexp(encoder.half_origin, -encoder.exponent)
    max_squared_norm = np.linalg.norm(uncentered, axis=1).max() ** 2
    if np.diff(neighbors.distances[:, -2:] ** 2).min() <= MIN_DISTANCE_GAP * max_squared_norm:
        return False

    indices = neighbors.indices[:, :n_neighbors]
    weights = compute_reconstruction_weights(points, points.values, indices, mapper.reg)
    alignment = build_alignment_matrix(indices, weights)
    eigenvectors = compute_smallest_eigenvectors(alignment, n_components + 1)
    eigenvalues = alignment.compute_eigenvalues(eigenvectors)
    magnitudes = abs(alignment.matrix)
    eigenvalue_bound = (magnitudes.T @ magnitudes.sum(axis=1)).max()
    return bool(np.diff(eigenvalues, prepend=0).min() > MIN_EIGENVALUE_GAP * eigenvalue_bound)


def _get_hyperparameter_arguments(record: SelectionRecord) -> dict[str, object]:
    arguments = {
        "n_neighbors": record["n_neighbors"],
        "n_components": record["n_components"],
        "reg": record["reg"],
    }
    return {name: value for name, value in arguments.items() if value is not None}


def _wrap_arguments(arguments: Mapping[str, object]) -> str:
    """Return indented lines that break only between arguments, never within a string literal."""
    lines: list[str] = []
    for name, value in arguments.items():
        argument = _format_arguments({name: value})
        if lines and len(f"{lines[-1]}, {argument},") <= LINE_LENGTH:
            lines[-1] += f", {argument}"
        else:
            lines.append(INDENT + argument)
    return ",\n".join(lines)


def _format_arguments(arguments: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items())
