"""Draw the images in the README and the docs.

    python docs/images/draw.py

Writes docs/images/.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import make_swiss_roll

import lemdim
from lemdim import report

IMAGE_DIRECTORY = Path(__file__).parent


def draw_readme_figure() -> Figure:
    """Draw a Swiss roll, the curve that selects d, and the selected embedding."""
    X, position = make_swiss_roll(1500, random_state=0)
    result = lemdim.select_dimension(X)

    figure = Figure((12, 4), layout="constrained")
    grid = figure.add_gridspec(1, 3, width_ratios=[0.85, 1, 1])
    data_axes = figure.add_subplot(grid[0], projection="3d", elev=12, azim=-72)
    data_axes.scatter(*X.T, c=position, s=7, linewidths=0, depthshade=False)
    data_axes.set(xticks=[], yticks=[], zticks=[], title=f"A Swiss roll of {len(X):,} points")
    data_axes.set_box_aspect((1, 1, 0.95), zoom=1.1)
    curve_axes = report.plot_selection(result, figure.add_subplot(grid[1]))
    curve_axes.set_title("The held-out error selects d")
    labels = pd.Series(position, name="Position along the roll")
    embedding_axes = report.plot_embedding(result, figure.add_subplot(grid[2]), labels)
    embedding_axes.set_title(
        f"LLE with d = {result.n_components}, k = {result.n_neighbors}, reg = {result.reg:g}"
    )
    return figure


def select_on_wine() -> lemdim.Selection:
    wine = lemdim.datasets.load("wine")
    X = pd.DataFrame(wine.data, columns=wine.feature_names)
    cultivars = pd.Series(wine.labels + 1, name="Cultivar")
    return lemdim.select_dimension(X, cultivars, standardise=True, n_repeats=10, compare=True)


def draw_gallery() -> Figure:
    """Draw every plot that uses a single Axes, on the standardized wine data."""
    result = select_on_wine()
    names = ["plot_selection", *sorted(set(report.__all__) - {"plot_selection", "plot_walk"})]
    figure = Figure((12.6, 15.2), layout="constrained")
    subfigures = figure.subfigures(4, 3, hspace=0.03).flat
    plots = [(name, {}) for name in names]
    plots.append(("plot_embedding", {"color": "flavanoids"}))
    for (name, options), subfigure in zip(plots, subfigures, strict=True):
        getattr(report, name)(result, subfigure.add_subplot(), **options)
        arguments = "".join(f'({key}="{value}")' for key, value in options.items())
        subfigure.suptitle(name + arguments, family="monospace")
    return figure


def draw_coordinate_traversal() -> Figure:
    """Draw handwritten fives and sixes along each coordinate of their embedding."""
    images = np.load(IMAGE_DIRECTORY.parents[1] / "data" / "mnist_5_6.npz")["images"]
    return report.plot_walk(lemdim.select_dimension(images), image_shape=(28, 28))


def main() -> None:
    draw_readme_figure().savefig(IMAGE_DIRECTORY / "readme.png", dpi=140)
    draw_gallery().savefig(IMAGE_DIRECTORY / "plots.png", dpi=100)
    draw_coordinate_traversal().savefig(IMAGE_DIRECTORY / "walk.png", dpi=100)


if __name__ == "__main__":
    main()
