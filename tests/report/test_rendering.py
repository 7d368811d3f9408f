"""The HTML report and the notebook view."""

import re
import warnings
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.datasets import load_wine

import lemdim

X, Y = (array[::3] for array in load_wine(return_X_y=True))
NAMES = ["<b>", "$x_{$", "_酒精 & co"]


@pytest.fixture(scope="module")
def result():
    table = pd.DataFrame(X[:, :3], columns=NAMES)
    return lemdim.select_dimension(table, [NAMES[y] for y in Y], n_neighbors=9, compare=True)


@pytest.fixture(scope="module")
def page(result):
    with warnings.catch_warnings(action="error", category=UserWarning):
        return result.to_html(standardised=True, input_notes=["Dropped <i>."])


def extract_figure_texts(html):
    images = re.findall(r'<img src="data:image/svg\+xml;base64,(.*?)" alt="(.*?)"', html)
    return {title: set(ElementTree.fromstring(b64decode(svg)).itertext()) for svg, title in images}


def test_to_html_contains_recommendation_plots_and_settings(result, page):
    assert f"<h1>{result.summary().partition(', on ')[0]}</h1>" in page
    titles = list(extract_figure_texts(page))
    assert titles[0] == "Selection of the dimension"
    assert len(titles) == page.count("<img") == 10
    assert f"{result.accuracy.scores['chosen'].mean:.3f}" in page
    for expected in ["random_state", "numba", "standardized first", "DimensionSelector("]:
        assert expected in page


def test_to_html_is_self_contained(page):
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert not re.search(r"<script|@import|url\(", page)


def test_to_html_escapes_user_text(page):
    assert not re.search("<[bi]>", page)
    assert all(name in unescape(page) for name in [*NAMES, "Dropped <i>."])
    assert extract_figure_texts(page)["The embedding"] & extract_figure_texts(page)[
        "Per-feature costs"
    ] >= set(NAMES)


def test_repr_html_is_independent_of_matplotlib_state(result):
    default_html = result._repr_html_()
    matplotlib.get_backend()  # Comparing styles would otherwise resolve it in only one of them.
    with matplotlib.rc_context({"axes.facecolor": "black", "font.size": 30}):
        style = matplotlib.rcParams.copy()
        figures = pyplot.get_fignums()
        assert result._repr_html_() == default_html
        assert (matplotlib.rcParams, pyplot.get_fignums()) == (style, figures)
    assert "<style" not in default_html
    assert list(extract_figure_texts(default_html)) == ["Selection of the dimension"]


def test_to_html_omits_uncomputed_sections():
    options = {"n_neighbors": 9, "criterion": "residual-variance", "cross_check": False}
    page = lemdim.select_dimension(X, np.arange(len(X)), **options, n_jobs=1).to_html()
    assert not {"Estimators", "Score against dimension"} & set(extract_figure_texts(page))
    assert "The labels cannot be scored. The 60 rows have 60 different labels" in page


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"n_components": [1, 2]}, True),
        ({"n_components": [1, 2], "criterion": "residual-variance"}, False),
        ({"n_components": 2}, False),
    ],
)
def test_to_html_lists_log_euclidean_reference_only_if_cited(options, expected):
    result = lemdim.select_dimension(
        X, n_neighbors=9, reg=1e-3, cross_check=False, n_jobs=1, **options
    )
    assert ("Arsigny" in result.methods()) == expected
    assert ("<li>Arsigny" in result.to_html()) == expected
