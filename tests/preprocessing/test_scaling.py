"""Standardization, and the detection of mixed units."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets

from lemdim.preprocessing.preprocessor import Preprocessor
from lemdim.preprocessing.scaling import has_mixed_units

RNG = np.random.default_rng(0)
WINE = datasets.load_wine().data
ROLL = datasets.make_swiss_roll(500, random_state=0)[0]
TURNS = RNG.uniform(0, 20, 500)
HELIX = np.column_stack([np.cos(TURNS), np.sin(TURNS), TURNS / 3])


def append_noise_columns(points, n_columns):
    return np.hstack([points, RNG.normal(scale=0.01, size=(len(points), n_columns))])


def rotate_points(points, n_columns):
    return points @ np.linalg.qr(RNG.normal(size=(n_columns, 3)))[0].T


def make_spectra(noise):
    wavelengths = np.linspace(0, 1, 300)
    peaks = np.exp(-(((wavelengths - np.c_[[0.3, 0.4, 0.7]]) / 0.03) ** 2))
    baselines = RNG.uniform(0.1, 0.12, (200, 1))
    return RNG.uniform(1, 2, (200, 3)) @ peaks + baselines + RNG.normal(0, noise, (200, 300))


MIXED = {
    "wine": WINE,
    "wine in huge units": WINE * 1e200,
    "wine with a constant column": np.column_stack([WINE, np.ones(178)]),
    "wine with a row of zeros": np.vstack([WINE, np.zeros(13)]),
    "age, income and height": RNG.normal([50, 5e4, 1.7], [18, 1.5e4, 0.1], (400, 3)),
    "income and two flags": np.c_[RNG.normal(5e4, 1e4, 400), RNG.integers(0, 2, (400, 2))],
    "income and height": RNG.normal([5e4, 1.7], [1.5e4, 0.1], (400, 2)),
    "twelve of thirty in other units": RNG.normal(10, 1, (300, 30)) * np.repeat([1e3, 1], [12, 18]),
    "one large of twelve": RNG.normal(size=(300, 12)) * np.repeat([1e3, 1], [1, 11]),
    "one small of twelve": RNG.normal(10, 1, (300, 12)) * np.repeat([1e-3, 1], [1, 11]),
    "centered and correlated": rotate_points(ROLL - ROLL.mean(axis=0), 20)
    * np.repeat([1e3, 1], 10),
    "postcodes": np.c_[RNG.normal(size=(400, 4)), RNG.integers(10_000, 99_999, 400)],
    "wine with missing values": np.where(RNG.random(WINE.shape) < 0.2, np.nan, WINE),
    "two amounts and three z-scores": RNG.normal(
        [5e4, 2e4, 0, 0, 0], [2e4, 1e4, 1, 1, 1], (600, 5)
    ),
    "three amounts and small rates": RNG.normal(size=(600, 7)) * np.repeat([1e4, 0.05], [3, 4]),
    "two ages and z-scores": RNG.normal(size=(600, 5)) * [15, 18, 1, 1, 1],
    "breast cancer": datasets.load_breast_cancer().data,
    "raw diabetes": datasets.load_diabetes(scaled=False).data,
}
UNIFORM = {
    "iris": datasets.load_iris().data,
    "iris with a data-entry error": np.vstack([datasets.load_iris().data, [5, 3, 4000, 1]]),
    "roll and one column of noise": append_noise_columns(ROLL, 1),
    "roll and noise, all shifted": append_noise_columns(ROLL, 5) + 1000,
    "roll with missing values and an empty column": np.c_[
        np.where(ROLL > 19, np.nan, ROLL), [np.nan] * 500
    ],
    "digits": datasets.load_digits().data,
    "MNIST": np.load(Path(__file__).parents[2] / "data/mnist_5_6.npz")["images"].reshape(1000, -1),
    "spectra": make_spectra(0),
    "noisy spectra": make_spectra(0.003),
    "padded roll": append_noise_columns(ROLL + 50, 20),
    "short roll, padded widely": append_noise_columns(ROLL[:60] + 50, 3000),
    "padded helix": append_noise_columns(HELIX + 5, 10),
    "padded square": append_noise_columns(RNG.uniform(size=(400, 2)), 10),
    "one weak sensor of six": rotate_points(ROLL, 6) @ np.diag([1, 1, 1, 1, 1, 0.05]),
    "rotated roll": rotate_points(ROLL + 50, 100),
    "rotated helix": rotate_points(HELIX + 5, 2000),
}


@pytest.mark.parametrize("name", MIXED | UNIFORM)
def test_has_mixed_units_classifies_datasets(name):
    assert has_mixed_units((MIXED | UNIFORM)[name]) == (name in MIXED)


def test_standardization_maps_constant_columns_to_zero():
    preprocessor, scaled = Preprocessor.fit_transform(
        MIXED["wine with a constant column"], standardise=True
    )
    assert preprocessor.report["standardised"]
    assert_allclose(scaled.mean(axis=0), 0, atol=1e-12)
    assert_allclose(scaled.std(axis=0), [1] * 13 + [0])


def test_preprocessor_keeps_values_without_standardization():
    assert_allclose(Preprocessor.fit_transform(WINE, standardise=False)[1], WINE, rtol=0)


def test_scaler_statistics_reproduce_output():
    values = MIXED["wine with a constant column"]
    preprocessor, scaled = Preprocessor.fit_transform(values, standardise="auto")
    scaler = preprocessor.scaler
    assert_allclose((values - scaler.mean) / scaler.scale, scaled, atol=1e-12)
    assert Preprocessor.fit_transform(UNIFORM["iris"], standardise="auto")[0].scaler is None
