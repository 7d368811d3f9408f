import numpy as np
import pytest
from sklearn.datasets import load_digits, make_swiss_roll

import lemdim
from lemdim.search import detail_search, grid_search

rng = np.random.default_rng(0)
CUBE = np.sin(rng.uniform(-1.7, 1.7, (1000, 4)) @ rng.normal(size=(4, 25)) / 3 + np.arange(25))


@pytest.fixture
def screened(monkeypatch):
    def run_selection(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(grid_search, "MIN_ROWS_FOR_SCREENING", 1000)
            patch.setattr(grid_search, "SCREENING_ROWS", 600)
            return lemdim.select_dimension(*arguments, **options)

    return run_selection


def test_screening_skips_candidates_without_changing_selection(screened):
    unscreened = lemdim.select_dimension(CUBE)
    result = screened(CUBE)
    assert result.picks["geodesic"] == unscreened.picks["geodesic"]
    assert len(result.table) + len(result.skipped) == len(unscreened.table)
    assert (6, 0.001) in set(zip(result.skipped.n_neighbors, result.skipped.reg, strict=True))
    assert "other hyperparameters did better" in " ".join(result.summary(verbose=True).split())
    assert result.plot().axes


def test_screening_retains_best_swiss_roll_candidate(screened):
    assert screened(make_swiss_roll(1500, random_state=0)[0]).n_components == 2


@pytest.mark.parametrize("options", [{"reg": 0.001}, {"n_neighbors": [6, 8, 10]}])
def test_screening_never_skips_requested_candidates(screened, options):
    assert screened(CUBE, n_components=[3, 4], **options).skipped.empty


def test_isomap_is_not_screened(screened):
    assert screened(CUBE, method="isomap", n_components=[3, 4]).skipped.empty


def test_low_reg_is_retained_if_it_wins_on_a_subsample(monkeypatch):
    monkeypatch.setattr(detail_search, "MIN_POINTS_FOR_SCREENING", 100)
    generator = np.random.default_rng(1)
    latent = generator.normal(size=(300, 4))
    X = latent * [1, 0.7, 0.5, 0.02] @ generator.normal(size=(4, 60))
    X += generator.normal(0, 1e-4, X.shape)
    assert lemdim.select_dimension(X, latent[:, 3], n_neighbors=64, protocol=None).reg == 1e-5


def test_low_reg_is_skipped_if_it_loses_on_a_subsample(monkeypatch):
    monkeypatch.setattr(detail_search, "MIN_POINTS_FOR_SCREENING", 100)
    X, y = load_digits(return_X_y=True)
    result = lemdim.select_dimension(X[:1100], y[:1100], n_neighbors=64, protocol=None)
    assert set(result.skipped["reg"]) == {1e-5}
    assert 1e-5 not in set(result.table["reg"])
