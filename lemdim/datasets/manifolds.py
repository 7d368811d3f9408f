"""The 15 test manifolds of Osuna Barreto's thesis (2013), and its redundant-feature maps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from lemdim.core.arrays import FloatArray
from lemdim.core.exceptions import InputError, Parameter

# The means of the four Gaussian clusters of the thesis's Swiss roll, as (angle, height).
SWISS_ROLL_CENTERS = np.array([(7.5, 7.5), (7.5, 10.5), (12.5, 7.5), (12.5, 10.5)])


@dataclass(frozen=True)
class ManifoldSpec:
    """A manifold of known intrinsic dimension.

    Attributes
    ----------
    dimension : int
        The intrinsic dimension.
    description : str
        A short name, such as ``"2-sphere"``.
    sample : callable
        ``sample(n_samples, rng)`` returns an array of shape (n_samples, n_features).
    """

    dimension: int
    description: str
    sample: Callable[[int, Generator], FloatArray]


def append_sines_and_squares(X: FloatArray) -> FloatArray:
    """Apply the thesis's map R1(x) = (x, sin x, x²).

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The samples.

    Returns
    -------
    ndarray of shape (n_samples, 3 * n_features)
        `X`, followed by its elementwise sines and squares.
    """
    return np.hstack([X, np.sin(X), X**2])


def append_nested_sines_and_squares(X: FloatArray, Y: FloatArray) -> FloatArray:
    """Apply the thesis's map R2(x, y) = R1((x, R1(y))), where R1 is `append_sines_and_squares`.

    Parameters
    ----------
    X : ndarray of shape (n_samples, p)
        The features to which R1 is applied once.
    Y : ndarray of shape (n_samples, q)
        The features to which R1 is applied twice.

    Returns
    -------
    ndarray of shape (n_samples, 3 * p + 9 * q)
        The mapped samples.
    """
    return append_sines_and_squares(np.hstack([X, append_sines_and_squares(Y)]))


def append_powers(X: FloatArray, degree: int) -> FloatArray:
    """Apply the thesis's map R3(x) = (x, x², ..., x^degree).

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The samples.
    degree : int
        The highest power, at least 1.

    Returns
    -------
    ndarray of shape (n_samples, degree * n_features)
        The elementwise powers of `X`, in ascending order.
    """
    return np.hstack([X**power for power in range(1, degree + 1)])


def _sample_sphere(dimension: int, n_samples: int, rng: Generator) -> FloatArray:
    directions = rng.standard_normal((n_samples, dimension + 1))
    return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))


def _sample_swiss_roll(degree: int, n_samples: int, rng: Generator) -> FloatArray:
    # The rows stay sorted by cluster, as the thesis's Sricharan estimates require.
    cluster_indices = len(SWISS_ROLL_CENTERS) * np.arange(n_samples) // n_samples
    angle, height = (SWISS_ROLL_CENTERS[cluster_indices] + rng.standard_normal((n_samples, 2))).T
    roll = np.column_stack([angle * np.cos(angle), height, angle * np.sin(angle)])
    return append_powers(roll, degree)


def _sample_torus(n_samples: int, rng: Generator) -> FloatArray:
    u, v = rng.uniform(0, 2 * np.pi, (2, n_samples))
    radius = 2 + np.cos(v)
    return np.column_stack([radius * np.cos(u), radius * np.sin(u), np.sin(v)])


def _sample_paraboloid(dimension: int, n_samples: int, rng: Generator) -> FloatArray:
    X = rng.random((n_samples, dimension))
    return np.column_stack([X, (X**2).sum(axis=1)])


def _sample_ribbon(n_samples: int, rng: Generator) -> FloatArray:
    u = rng.uniform(-5, 5, n_samples)
    v = rng.standard_normal(n_samples)
    return np.column_stack([u, v * np.cos(u), u * np.sin(u)])


def _sample_redundant_torus(n_samples: int, rng: Generator) -> FloatArray:
    return append_sines_and_squares(_sample_torus(n_samples, rng))


def _sample_ribbon_torus_product(n_samples: int, rng: Generator) -> FloatArray:
    ribbon = _sample_ribbon(n_samples, rng)
    torus = _sample_torus(n_samples, rng)
    return append_nested_sines_and_squares(ribbon, torus)


MANIFOLDS: dict[str, ManifoldSpec] = {
    **{
        f"S{d}": ManifoldSpec(d, f"{d}-sphere", partial(_sample_sphere, d))
        for d in (2, 3, 5, 6, 8, 9)
    },
    "SR1": ManifoldSpec(2, "Swiss roll of four clusters", partial(_sample_swiss_roll, 1)),
    "SR2": ManifoldSpec(2, "SR1 with its squares", partial(_sample_swiss_roll, 2)),
    "SR3": ManifoldSpec(2, "SR1 with its squares and cubes", partial(_sample_swiss_roll, 3)),
    "T": ManifoldSpec(2, "torus with its sines and squares", _sample_redundant_torus),
    **{
        f"P{d}": ManifoldSpec(d, f"{d}-paraboloid", partial(_sample_paraboloid, d))
        for d in (2, 5, 9)
    },
    "M1": ManifoldSpec(2, "pinched ribbon", _sample_ribbon),
    "M2": ManifoldSpec(4, "M1 × torus with nested sines and squares", _sample_ribbon_torus_product),
}


def make_manifold(name: str, n_samples: int = 1000, random_state: int = 0) -> FloatArray:
    """Draw samples from a test manifold.

    Parameters
    ----------
    name : str
        A key of `MANIFOLDS`, such as ``"S2"``.
    n_samples : int, default=1000
        The number of samples.
    random_state : int, default=0
        The seed.

    Returns
    -------
    ndarray of shape (n_samples, n_features)
        The samples. The manifold determines `n_features`.

    Raises
    ------
    InputError
        If `name` is unknown, or `n_samples` is less than 1.

    Examples
    --------
    >>> from lemdim.datasets import make_manifold
    >>> make_manifold("S2", n_samples=100).shape
    (100, 3)
    """
    if name not in MANIFOLDS:
        raise InputError(f"There is no manifold {name!r}. Choose from {', '.join(MANIFOLDS)}.")
    if n_samples < 1:
        raise InputError(Parameter("n_samples", n_samples), " must be at least 1.")
    return MANIFOLDS[name].sample(n_samples, np.random.default_rng(random_state))
