"""The built-in datasets, whose names the command line accepts instead of a file."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.core.exceptions import InputError
from lemdim.datasets.manifolds import MANIFOLDS, make_manifold

NAMES = ("wine", "digits", "swiss-roll", *MANIFOLDS)
N_SYNTHETIC_SAMPLES = 1000


class ExampleDataset(NamedTuple):
    """A built-in dataset.

    Attributes
    ----------
    data : ndarray of shape (n_samples, n_features)
        The features.
    labels : ndarray of shape (n_samples,) or None
        The class of each sample, counted from 0. None for a synthetic dataset.
    feature_names : list of str or None
        The name of each feature. None for a synthetic dataset.
    synthetic : bool
        Whether the samples are drawn from a manifold rather than measured.
    """

    data: FloatArray
    labels: IndexArray | None = None
    feature_names: list[str] | None = None
    synthetic: bool = True


def find_builtin_name(name: str) -> str | None:
    """Return the entry of `NAMES` that matches `name`, ignoring case and ``_`` versus ``-``."""
    normalized_name = name.lower().replace("_", "-")
    return next((candidate for candidate in NAMES if candidate.lower() == normalized_name), None)


def load(name: str, random_state: int = 0) -> ExampleDataset:
    """Load a built-in dataset.

    Parameters
    ----------
    name : str
        ``"wine"``, ``"digits"``, ``"swiss-roll"`` or a key of `MANIFOLDS`, in any letter case.
    random_state : int, default=0
        The seed of a synthetic dataset, which has 1,000 samples.

    Returns
    -------
    ExampleDataset
        The features and, for wine and digits, the classes and the feature names.

    Raises
    ------
    InputError
        If `name` is not in `NAMES`.

    Examples
    --------
    >>> from lemdim.datasets import load
    >>> load("wine").data.shape
    (178, 13)
    """
    builtin_name = find_builtin_name(name)
    if builtin_name is None:
        raise InputError(f"There is no data set {name!r}. Choose from {', '.join(NAMES)}.")
    if builtin_name == "wine":
        return _load_wine()
    if builtin_name == "digits":
        return _load_digits()
    if builtin_name == "swiss-roll":
        return _make_swiss_roll(random_state)
    return ExampleDataset(make_manifold(builtin_name, N_SYNTHETIC_SAMPLES, random_state))


def _load_wine() -> ExampleDataset:
    """Read the packaged copy of wine, since importing scikit-learn would double the run time."""
    frame = pd.read_csv(Path(__file__).with_name("wine.csv"), float_precision="round_trip")
    labels = frame.pop("cultivar").to_numpy() - 1
    return ExampleDataset(np.ascontiguousarray(frame), labels, list(frame.columns), synthetic=False)


def _load_digits() -> ExampleDataset:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return ExampleDataset(digits.data, digits.target, list(digits.feature_names), synthetic=False)


def _make_swiss_roll(random_state: int) -> ExampleDataset:
    from sklearn.datasets import make_swiss_roll

    X, _ = make_swiss_roll(N_SYNTHETIC_SAMPLES, random_state=random_state)
    return ExampleDataset(X)
