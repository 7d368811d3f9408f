"""Simulated instruments: a few latent variables, observed through many noisy features.

Each `simulate_*` function takes a random generator and n, and returns n samples of the signal
and of its latent variables. A periodic variable is returned as its cosine and sine.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial.distance import cdist
from sklearn.datasets import load_sample_image

# The noise's standard deviation, as a fraction of the root of the signal's mean feature variance.
NOISE_LEVELS = (0.02, 0.15, 0.4)
TWO_PI = 2 * np.pi


@dataclass(frozen=True)
class Instrument:
    """A simulator of a signal, with its dimensions.

    `intrinsic_dimension` counts the latent variables, and `target_dimension` the coordinates that
    embed their manifold.
    """

    intrinsic_dimension: int
    target_dimension: int
    simulate: Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]


def sample_uniform_columns(rng, n, *ranges):
    """Return an (n, 1) array of uniform draws for each (low, high) in `ranges`."""
    return [rng.uniform(low, high, (n, 1)) for low, high in ranges]


def encode_angles(angles):
    return np.c_[np.cos(angles), np.sin(angles)]


def compute_gaussian_peak(axis, center, width):
    return np.exp(-(((axis - center) / width) ** 2) / 2)


@cache
def load_blurred_photograph(name):
    return gaussian_filter(load_sample_image(name).mean(axis=2), 6)


def render_camera_view(name, center, side, down=0.0, right=0.0, angle=0.0, zoom=1.0):
    """Return side × side pixels of a photograph after translation, rotation and zoom."""
    rows, columns = 8 * (np.indices((side, side)).reshape(2, -1) - (side - 1) / 2)
    y = center[0] + down + zoom * (rows * np.cos(angle) - columns * np.sin(angle))
    x = center[1] + right + zoom * (rows * np.sin(angle) + columns * np.cos(angle))
    return map_coordinates(load_blurred_photograph(name), np.broadcast_arrays(y, x), order=1)


def simulate_drifting_line(rng, n):
    centers = rng.uniform(0.2, 0.8, (n, 1))
    return compute_gaussian_peak(np.linspace(0, 1, 200), centers, 0.06), centers


def simulate_two_lines(rng, n):
    axis = np.linspace(0, 1, 150)
    (first, second) = sample_uniform_columns(rng, n, (0.15, 0.35), (0.6, 0.8))
    first_line = compute_gaussian_peak(axis, first, 0.05)
    second_line = compute_gaussian_peak(axis, second, 0.06)
    return first_line + 0.8 * second_line, np.c_[first, second]


def simulate_transmittance(rng, n):
    bands = compute_gaussian_peak(np.linspace(0, 1, 100), np.array([[0.25], [0.5], [0.7]]), 0.08)
    concentrations = rng.uniform(0.1, 1.5, (n, 3))
    return np.exp(-concentrations @ bands), concentrations


def simulate_panned_photograph(rng, n):
    down, right = sample_uniform_columns(rng, n, (-14, 14), (-14, 14))
    return render_camera_view("china.jpg", (200, 200), 16, down, right), np.c_[down, right]


def simulate_rotated_photograph(rng, n):
    angles = rng.uniform(0, TWO_PI, (n, 1))
    return render_camera_view("flower.jpg", (200, 260), 18, angle=angles), encode_angles(angles)


def simulate_lit_relief(rng, n):
    slopes = np.gradient(gaussian_filter(rng.normal(size=(16, 16)), 1.5))
    normals = np.stack([*(10 * slope.ravel() for slope in slopes), np.ones(256)])
    light = np.c_[rng.uniform(-1, 1, (n, 2)), np.ones(n)]
    light /= np.linalg.norm(light, axis=1, keepdims=True)
    return np.maximum(light @ (normals / np.linalg.norm(normals, axis=0)), 0), light[:, :2]


def simulate_heading_neurons(rng, n):
    headings = rng.uniform(0, TWO_PI, (n, 1))
    offsets = headings - rng.uniform(0, TWO_PI, 40)
    return rng.uniform(0.5, 1.5, 40) * np.exp(3 * (np.cos(offsets) - 1)), encode_angles(headings)


def simulate_position_neurons(rng, n):
    positions = rng.uniform(size=(n, 2))
    field_centers = rng.uniform(-0.1, 1.1, (120, 2))
    return compute_gaussian_peak(cdist(positions, field_centers), 0, 0.2), positions


def simulate_gene_counts(rng, n):
    """Simulate square-rooted counts of genes that switch on or off as cells mature."""
    maturity = rng.uniform(size=(n, 1))
    logits = (maturity - rng.uniform(size=300)) * rng.normal(0, 12, 300)
    return np.sqrt(rng.poisson(rng.uniform(200, 2000, 300) / (1 + np.exp(logits)))), maturity


def simulate_range_finders(rng, n):
    positions = rng.uniform(-1, 1, (n, 3))
    return cdist(positions, rng.uniform(-1.5, 1.5, (24, 3))), positions


def simulate_damped_oscillation(rng, n):
    time = np.linspace(0, 1, 100)
    (frequency, damping) = sample_uniform_columns(rng, n, (2, 2.8), (0.3, 3))
    return np.exp(-damping * time) * np.cos(TWO_PI * frequency * time), np.c_[frequency, damping]


def simulate_arm_markers(rng, n):
    """Simulate four links, each with three markers measured from the link's joint."""
    angles = rng.uniform(-1, 1, (n, 4))
    return np.kron(encode_angles(angles), [0.6, 0.8, 1]), angles


def simulate_gas_sensors(rng, n):
    concentrations = rng.uniform(0.1, 1, (n, 5))
    sensitivities = rng.gamma(0.4, size=(5, 48))
    exponents = rng.uniform(0.5, 0.9, 48)
    return (concentrations @ sensitivities) ** exponents, concentrations


def simulate_traveling_wave(rng, n):
    phases = rng.uniform(0, TWO_PI, (n, 1)) + np.linspace(0, TWO_PI, 20, endpoint=False)
    signal = np.sin(phases) + 0.5 * np.sin(2 * phases + 1) + 0.25 * np.sin(3 * phases)
    return signal, encode_angles(phases[:, 0])


def simulate_star_spectra(rng, n):
    axis = np.linspace(0.4, 2, 500)
    temperature, depth = sample_uniform_columns(rng, n, (0.8, 1.25), (0, 1))
    radiance = 1 / (axis**5 * np.expm1(4 / (axis * temperature)))
    lines = compute_gaussian_peak(axis, np.array([[0.6], [0.75], [0.9], [1.2]]), 0.025).sum(axis=0)
    spectra = radiance / radiance.mean(axis=1, keepdims=True) * np.exp(-depth * lines)
    return spectra, np.c_[temperature, depth]


def simulate_zoomed_photograph(rng, n):
    down, right, zoom = sample_uniform_columns(rng, n, (-10, 10), (-10, 10), (0.82, 1.18))
    views = render_camera_view("flower.jpg", (200, 330), 20, down, right, zoom=zoom)
    return views, np.c_[down, right, zoom]


def simulate_direction_neurons(rng, n):
    """Simulate neurons that are tuned to a direction in three dimensions."""
    directions = rng.normal(size=(n, 3))
    cosines = 1 - cdist(directions, rng.normal(size=(60, 3)), "cosine")
    return np.exp(1.5 * cosines), directions / np.linalg.norm(directions, axis=1, keepdims=True)


def simulate_heartbeat(rng, n):
    phases = rng.uniform(0, TWO_PI, (n, 1))
    offsets = np.linspace(0, TWO_PI, 128, endpoint=False) - phases
    signal = np.exp(4 * (np.cos(offsets) - 1)) - 0.4 * np.exp(2 * (np.cos(offsets - 1.5) - 1))
    return signal, encode_angles(phases)


def simulate_magnetometers(rng, n):
    """Simulate a vertical dipole at a random position under a grid of 6 × 6 sensors."""
    x, y, depth = sample_uniform_columns(rng, n, (-0.5, 0.5), (-0.5, 0.5), (1, 1.4))
    sensor_x, sensor_y = np.indices((6, 6)).reshape(2, -1) / 2.5 - 1
    squared_distances = (sensor_x - x) ** 2 + (sensor_y - y) ** 2 + depth**2
    return (3 * depth**2 - squared_distances) / squared_distances**2.5, np.c_[x, y, depth]


def simulate_word_counts(rng, n):
    topics = rng.dirichlet(np.full(200, 0.3), 5)
    proportions = rng.dirichlet(np.full(5, 2), n)
    return np.sqrt(rng.poisson(50_000 * proportions @ topics)), proportions


def simulate_chirp(rng, n):
    time = np.linspace(0, 1, 64)
    rates = rng.uniform(2, 5, (n, 1))
    return np.sin(TWO_PI * rates * time**2), rates


TUNING = {
    "a drifting spectral line": Instrument(1, 1, simulate_drifting_line),
    "two spectral lines": Instrument(2, 2, simulate_two_lines),
    "transmittance of three dyes": Instrument(3, 3, simulate_transmittance),
    "a panned photograph": Instrument(2, 2, simulate_panned_photograph),
    "a turned photograph": Instrument(1, 2, simulate_rotated_photograph),
    "a lit relief": Instrument(2, 2, simulate_lit_relief),
    "compass cells": Instrument(1, 2, simulate_heading_neurons),
    "place cells": Instrument(2, 2, simulate_position_neurons),
    "gene counts": Instrument(1, 1, simulate_gene_counts),
    "range finders": Instrument(3, 3, simulate_range_finders),
    "a damped oscillation": Instrument(2, 2, simulate_damped_oscillation),
    "arm markers": Instrument(4, 4, simulate_arm_markers),
    "gas sensors": Instrument(5, 5, simulate_gas_sensors),
    "a travelling wave": Instrument(1, 2, simulate_traveling_wave),
}

# Not used to tune any constant or rule.
HELD_OUT = {
    "star spectra": Instrument(2, 2, simulate_star_spectra),
    "a zoomed photograph": Instrument(3, 3, simulate_zoomed_photograph),
    "reach cells": Instrument(2, 3, simulate_direction_neurons),
    "a heartbeat": Instrument(1, 2, simulate_heartbeat),
    "magnetometers": Instrument(3, 3, simulate_magnetometers),
    "word counts": Instrument(4, 4, simulate_word_counts),
    "a chirp": Instrument(1, 1, simulate_chirp),
}
INSTRUMENTS = TUNING | HELD_OUT


def simulate_recording(name: str, noise: float, n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return n samples of `INSTRUMENTS[name]` with Gaussian noise, and their latent variables."""
    rng = np.random.default_rng([seed, n, zlib.crc32(f"{name} {noise}".encode())])
    signal, latent = INSTRUMENTS[name].simulate(rng, n)
    X = signal + noise * np.sqrt(signal.var(axis=0).mean()) * rng.normal(size=signal.shape)
    return X, latent


def make_recording(name: str, noise: float, n: int, seed: int) -> np.ndarray:
    """Return the samples of `simulate_recording` without their latent variables."""
    return simulate_recording(name, noise, n, seed)[0]
