"""Simulated manifolds whose target dimension is known.

The target dimension is the smallest one that embeds the manifold without collapse or self-overlap:
the intrinsic dimension of an open manifold, and one more for a closed or non-orientable one.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.datasets import make_s_curve, make_swiss_roll

FORMS = ("clean", "noisy", "bent")
N_FEATURES = 25
N_BENT_FEATURES = 30
# The noise's standard deviation in every feature, as a fraction of the data's standard deviation.
NOISE_LEVELS = {"noisy": 0.03, "very noisy": 0.1}
N_HIGH_DIMENSIONAL_FEATURES = 60
TWO_PI = 2 * np.pi


@dataclass(frozen=True)
class Manifold:
    """A target dimension, and `sample(rng, n)`, which returns n points of the manifold."""

    target_dimension: int
    sample: Callable[[np.random.Generator, int], np.ndarray]


@dataclass(frozen=True)
class HighDimensionalManifold(Manifold):
    """A manifold that is mapped through random sinusoids if `is_bent`, and otherwise rotated."""

    is_bent: bool


def sample_cube(rng, n, d):
    return rng.uniform(size=(n, d))


def sample_gaussian(rng, n, d):
    return rng.normal(size=(n, d))


def sample_sphere(rng, n, d):
    points = rng.normal(size=(n, d + 1))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def sample_ball(rng, n, d):
    return sample_sphere(rng, n, d + 1)[:, :d]


def sample_helix(rng, n):
    t = rng.uniform(0, 3 * TWO_PI, n)
    return np.c_[np.cos(t), np.sin(t), t / 5]


def sample_spiral(rng, n):
    t = rng.uniform(0.5 * TWO_PI, 2.5 * TWO_PI, n)
    return np.c_[t * np.cos(t), t * np.sin(t)]


def sample_wave(rng, n):
    t = rng.uniform(0, 2 * TWO_PI, n)
    return np.c_[t / 3, np.sin(t), np.cos(1.5 * t)]


def sample_trefoil(rng, n):
    t = rng.uniform(0, TWO_PI, n)
    return np.c_[np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)]


def sample_swiss_roll(rng, n, hole=False):
    return make_swiss_roll(n, hole=hole, random_state=rng.integers(2**31))[0]


def sample_s_curve(rng, n):
    return make_s_curve(n, random_state=rng.integers(2**31))[0]


def sample_thick_s_curve(rng, n):
    return np.c_[sample_s_curve(rng, n), rng.uniform(0, 2, n)]


def sample_annulus(rng, n):
    return sample_sphere(rng, n, 1) * np.sqrt(rng.uniform(0.2, 1, (n, 1)))


def sample_hollow_cube(rng, n):
    points = rng.uniform(-1, 1, (3 * n, 3))
    return points[np.linalg.norm(points, axis=1) > 0.6][:n]


def sample_hemisphere(rng, n):
    points = sample_sphere(rng, n, 2)
    return np.c_[points[:, :2], np.abs(points[:, 2])]


def sample_peaks_surface(rng, n):
    u, v = rng.uniform(-1, 1, (2, n))
    return np.c_[u, v, np.sin(np.pi * u) * np.tanh(3 * v)]


def sample_helicoid(rng, n):
    u = rng.uniform(0, TWO_PI, n)
    v = rng.uniform(-1, 1, n)
    return np.c_[v * np.cos(u), v * np.sin(u), 0.7 * u]


def sample_torus(rng, n):
    u, v = rng.uniform(0, TWO_PI, (2, n))
    return np.c_[(2 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), np.sin(v)]


def sample_moebius_band(rng, n):
    u = rng.uniform(0, TWO_PI, n)
    v = rng.uniform(-0.5, 0.5, n)
    radius = 1 + v * np.cos(u / 2)
    return np.c_[radius * np.cos(u), radius * np.sin(u), v * np.sin(u / 2)]


def sample_klein_bottle(rng, n):
    """Sample a Klein bottle in four coordinates, since in three it intersects itself."""
    u, v = rng.uniform(0, TWO_PI, (2, n))
    tube = (2 + np.cos(v)) * np.exp(1j * u)
    twist = np.sin(v) * np.exp(0.5j * u)
    return np.c_[tube.real, tube.imag, twist.real, twist.imag]


def sample_paraboloid(rng, n, d):
    points = rng.uniform(-1, 1, (n, d))
    return np.c_[points, (points**2).sum(axis=1) / 2]


def sample_spot_images(rng, n, vary_size=False):
    """Sample 16 × 16 images of a Gaussian spot at a random position and, optionally, size."""
    x, y = rng.uniform(4, 11, (2, n, 1))
    size = rng.uniform(1.5, 3.5, (n, 1)) if vary_size else 2.0
    rows, columns = np.indices((16, 16)).reshape(2, -1)
    return np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * size**2))


def sample_bar_images(rng, n):
    """Sample 16 × 16 images of a bar at a random orientation."""
    angle = rng.uniform(0, np.pi, (n, 1))
    rows, columns = np.indices((16, 16)).reshape(2, -1) - 7.5
    offsets = rows * np.cos(angle) - columns * np.sin(angle)
    return np.exp(-(offsets**2) / 4 - (rows**2 + columns**2) / 80)


TUNING = {
    "helix": Manifold(1, sample_helix),
    "spiral": Manifold(1, sample_spiral),
    "circle": Manifold(2, partial(sample_sphere, d=1)),
    "Swiss roll": Manifold(2, sample_swiss_roll),
    "Swiss roll with a hole": Manifold(2, partial(sample_swiss_roll, hole=True)),
    "S-curve": Manifold(2, sample_s_curve),
    "strip, 6 by 1": Manifold(2, lambda rng, n: sample_cube(rng, n, 2) * [6, 1]),
    "annulus": Manifold(2, sample_annulus),
    "images of a moving spot": Manifold(2, sample_spot_images),
    "sphere": Manifold(3, partial(sample_sphere, d=2)),
    "torus": Manifold(3, sample_torus),
    "Möbius band": Manifold(3, sample_moebius_band),
    "3-cube": Manifold(3, partial(sample_cube, d=3)),
    "skewed, 4 dimensions": Manifold(4, lambda rng, n: rng.gamma(2, size=(n, 4))),
    "5-cube": Manifold(5, partial(sample_cube, d=5)),
    "box, sides 1 to 2.5": Manifold(
        5, lambda rng, n: sample_cube(rng, n, 5) * np.linspace(1, 2.5, 5)
    ),
    "6-Gaussian": Manifold(6, partial(sample_gaussian, d=6)),
    "6-sphere": Manifold(7, partial(sample_sphere, d=6)),
    "7-cube": Manifold(7, partial(sample_cube, d=7)),
    "10-ball": Manifold(10, partial(sample_ball, d=10)),
    "12-cube": Manifold(12, partial(sample_cube, d=12)),
}

# Not used to tune any constant or rule.
HELD_OUT = {
    "wave": Manifold(1, sample_wave),
    "trefoil knot": Manifold(2, sample_trefoil),
    "images of a turning bar": Manifold(2, sample_bar_images),
    "hemisphere": Manifold(2, sample_hemisphere),
    "twin peaks": Manifold(2, sample_peaks_surface),
    "helicoid": Manifold(2, sample_helicoid),
    "thick S-curve": Manifold(3, sample_thick_s_curve),
    "hollow cube": Manifold(3, sample_hollow_cube),
    "images of a growing spot": Manifold(3, partial(sample_spot_images, vary_size=True)),
    "3-sphere": Manifold(4, partial(sample_sphere, d=3)),
    "4-paraboloid": Manifold(4, partial(sample_paraboloid, d=4)),
    "6-simplex": Manifold(6, lambda rng, n: rng.dirichlet(np.ones(7), n)),
    "8-sphere": Manifold(9, partial(sample_sphere, d=8)),
    "11-Gaussian": Manifold(11, partial(sample_gaussian, d=11)),
}
MANIFOLDS = TUNING | HELD_OUT
CLOSED = (
    "circle",
    "sphere",
    "torus",
    "Möbius band",
    "6-sphere",
    "trefoil knot",
    "images of a turning bar",
    "3-sphere",
    "8-sphere",
)


HIGH_DIMENSIONAL = {
    "flat 9-cube": HighDimensionalManifold(9, partial(sample_cube, d=9), is_bent=False),
    "flat 16-cube": HighDimensionalManifold(16, partial(sample_cube, d=16), is_bent=False),
    "flat 22-cube": HighDimensionalManifold(22, partial(sample_cube, d=22), is_bent=False),
    "flat 19-Gaussian": HighDimensionalManifold(19, partial(sample_gaussian, d=19), is_bent=False),
    "7-sphere": HighDimensionalManifold(8, partial(sample_sphere, d=7), is_bent=False),
    "14-sphere": HighDimensionalManifold(15, partial(sample_sphere, d=14), is_bent=False),
    "bent 7-cube": HighDimensionalManifold(7, partial(sample_cube, d=7), is_bent=True),
    "bent 10-cube": HighDimensionalManifold(10, partial(sample_cube, d=10), is_bent=True),
    "bent 13-ball": HighDimensionalManifold(13, partial(sample_ball, d=13), is_bent=True),
    "bent 9-sphere": HighDimensionalManifold(10, partial(sample_sphere, d=9), is_bent=True),
}


def make_high_dimensional(name, n, seed):
    """Return n points of `HIGH_DIMENSIONAL[name]` in `N_HIGH_DIMENSIONAL_FEATURES` features."""
    rng = np.random.default_rng([seed, n, zlib.crc32(name.encode())])
    manifold = HIGH_DIMENSIONAL[name]
    points = manifold.sample(rng, n)
    points = (points - points.mean(axis=0)) / points.std()
    mixing = rng.normal(size=(points.shape[1], N_HIGH_DIMENSIONAL_FEATURES))
    if manifold.is_bent:
        phases = rng.uniform(0, TWO_PI, N_HIGH_DIMENSIONAL_FEATURES)
        return np.sin(0.7 * points @ mixing / np.sqrt(len(mixing)) + phases)
    return points @ np.linalg.qr(mixing.T)[0].T


def make_bent_cube(n, d, seed=0):
    """Return n points of a d-cube, mapped through `N_FEATURES` random sinusoids."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.7, 1.7, (n, d)) @ (rng.normal(size=(d, N_FEATURES)) / np.sqrt(d))
    X += rng.uniform(0, TWO_PI, N_FEATURES)
    return np.sin(X, out=X)


def make_shape(name: str, form: str, n: int, seed: int) -> np.ndarray:
    """Return n points of `MANIFOLDS[name]` in one of `FORMS`, in at least `N_FEATURES` features."""
    rng = np.random.default_rng([seed, n, zlib.crc32(f"{name} {form}".encode())])
    points = MANIFOLDS[name].sample(rng, n)
    points -= points.mean(axis=0)
    points /= points.std()
    n_coordinates = points.shape[1]
    if form == "bent":
        mixing = rng.normal(size=(n_coordinates, N_BENT_FEATURES)) / np.sqrt(n_coordinates)
        return np.sin(points @ mixing + rng.uniform(0, TWO_PI, N_BENT_FEATURES))
    if n_coordinates < N_FEATURES:
        points = points @ np.linalg.qr(rng.normal(size=(N_FEATURES, n_coordinates)))[0].T
    return points + NOISE_LEVELS.get(form, 0) * points.std() * rng.normal(size=points.shape)
