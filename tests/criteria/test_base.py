"""User-defined criteria."""

import json

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.datasets import load_iris, make_swiss_roll

import lemdim

X, y = load_iris(return_X_y=True)


class NearThree(lemdim.Criterion):
    label = "Distance from three"

    def cost(self, embedding):
        return abs(embedding.shape[1] - 3) - 1.0


def test_custom_criterion_works_end_to_end():
    result = lemdim.select_dimension(X, y, criterion=NearThree, n_neighbors=12, n_repeats=2)
    assert (result.n_components, result.votes) == (3, {3: 2})
    assert list(result.table.groupby("n_components")["near_three"].min()) == [1, 0, -1, 0]
    assert "near-three" in result.summary()
    assert "near-three" in result.to_html()
    assert result.plot().axes[0].get_ylabel() == NearThree.label
    record = json.loads(json.dumps(result.to_dict()))
    assert lemdim.report.plot_costs(record).get_ylabel() == NearThree.label
    assert lemdim.DimensionSelector(criterion=NearThree).fit_transform(X).shape == (150, 3)
    pyplot.close("all")


def test_subclass_selects_like_its_parent_under_new_name():
    class Renamed(lemdim.criteria.GeodesicCost):
        pass

    swiss_roll = make_swiss_roll(600, random_state=1)[0]
    expected = lemdim.select_dimension(swiss_roll)
    actual = lemdim.select_dimension(swiss_roll, criterion=Renamed)
    assert actual.picks["renamed"] == expected.picks["geodesic"]
    assert "renamed" in actual.summary()


def test_nan_cost_raises_input_error():
    class Broken(lemdim.Criterion):
        def cost(self, embedding):
            return np.nan

    with pytest.raises(lemdim.InputError, match=r"broken criterion .* not finite"):
        lemdim.select_dimension(X, criterion=Broken)
