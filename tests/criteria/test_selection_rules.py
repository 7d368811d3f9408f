"""The selection rules, on synthetic cost curves."""

from math import log

import numpy as np
import pytest

from lemdim.core.hyperparameters import Hyperparameters
from lemdim.criteria.reconstruction import ReconstructionError
from lemdim.criteria.selection_rules import (
    DIMENSION_PENALTY,
    CostCurve,
    DimensionBounds,
    ScoredCandidate,
    compute_dimension_penalty,
    select_lowest_cost,
    select_penalized_dimension,
)

HIGH_RANK = DimensionBounds(rank=20)


def make_curve(costs, dimensions):
    return CostCurve(np.array(dimensions), np.array(costs))


def make_curve_from_gains(*gain_ratios):
    """Return a curve on which each further coordinate gains this multiple of its penalty."""
    gains = [
        ratio * DIMENSION_PENALTY * log((d + 1) / d) for d, ratio in enumerate(gain_ratios, start=2)
    ]
    return make_curve(9 - np.cumsum([0, *gains]), range(1, len(gains) + 2))


def test_dimension_penalty_is_zero_at_one_and_logarithmic():
    actual = compute_dimension_penalty(np.array([1, 3, 7, 15]))
    np.testing.assert_allclose(actual, DIMENSION_PENALTY * log(2) * np.arange(4))


@pytest.mark.parametrize(
    ("gain_ratios", "expected"),
    [
        pytest.param([0, 0, 0], (1, True, (1, 1)), id="constant cost"),
        pytest.param([2.1, 0.45, 0], (2, True, (2, 2)), id="sharp minimum"),
        pytest.param([5, 0.95, 0], (2, False, (2, 3)), id="gain just below the penalty"),
        pytest.param([5, 1.05, 0], (3, False, (2, 3)), id="gain just above the penalty"),
        pytest.param([5, 0, 9, 0], (4, True, (4, 4)), id="minimum after a plateau"),
        pytest.param([3, 1.9, 1.2, 0.8, 0.55, 0.4], (4, False, (2, 6)), id="slow decrease"),
    ],
)
def test_penalized_dimension_minimizes_cost_plus_penalty(gain_ratios, expected):
    assert select_penalized_dimension(make_curve_from_gains(*gain_ratios), HIGH_RANK) == expected


def test_penalized_dimension_penalizes_value_not_grid_index():
    costs = [2, 1, 1 - DIMENSION_PENALTY]
    assert select_penalized_dimension(make_curve(costs, [1, 2, 3]), HIGH_RANK).dimension == 3
    assert select_penalized_dimension(make_curve(costs, [1, 2, 12]), HIGH_RANK).dimension == 2


def test_penalized_dimension_is_capped_at_rank():
    curve = make_curve_from_gains(5, 5, 5, 5)
    assert select_penalized_dimension(curve, DimensionBounds(rank=3)) == (3, True, (3, 3))


def test_penalized_dimension_is_at_least_layout():
    curve = make_curve_from_gains(5, 0, 0, 0)
    bounds = DimensionBounds(rank=20, layout=4)
    assert select_penalized_dimension(curve, bounds) == (4, False, (2, 4))


def test_lowest_cost_breaks_ties_by_uniqueness_then_high_reg():
    ties = [
        ScoredCandidate(Hyperparameters(12, 0.03, 2), cost=0.1, is_unique=False),
        ScoredCandidate(Hyperparameters(12, 0.001, 2), cost=0.1, is_unique=True),
        ScoredCandidate(Hyperparameters(40, 0.03, 2), cost=0.1, is_unique=True),
        ScoredCandidate(Hyperparameters(20, 0.03, 2), cost=0.1, is_unique=True),
    ]
    lower_cost = ScoredCandidate(Hyperparameters(7, 1, 2), cost=0.09, is_unique=False)
    assert select_lowest_cost(ties) == Hyperparameters(20, 0.03, 2)
    assert select_lowest_cost([*ties, lower_cost]) == Hyperparameters(7, 1, 2)


@pytest.mark.parametrize(
    ("errors", "expected"),
    [([0.24, 0.1, 0.01], 2), ([0.9, 0.55, 0.5], 4), ([0.9, 0.65, 0.5], 20), ([0.9, 0.8, 1.0], 2)],
)
def test_reconstruction_rule_stops_where_error_stops_improving(errors, expected):
    curve = make_curve(errors, [2, 4, 20])
    assert ReconstructionError().read(curve, HIGH_RANK).dimension == expected
