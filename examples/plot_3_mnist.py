"""
MNIST: a picture or a representation
====================================

Handwritten digits vary in many ways, so the dimension that suits a plot is not the dimension that
retains the data. lemdim reports both: the ``shape`` is the minimal embedding, and the ``detail`` is
the smallest one beyond which the held-out error stops improving.
"""

# %%
# Select without labels
# ---------------------
# The repository's ``data`` directory holds 500 fives and 500 sixes, of which this example takes
# every second image. All pixels have the same unit, so they are not standardized.
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.svm import LinearSVC

import lemdim

# The working directory is the repository's root or examples/.
data_directory = Path("data") if Path("data").is_dir() else Path("../data")
with np.load(data_directory / "mnist_5_6.npz") as mnist:
    X = mnist["images"][::2].reshape(-1, 28 * 28)
    digits = mnist["labels"][::2]

result = lemdim.select_dimension(X, goal="detail", cross_check=False)
for goal, hyperparameters in result.answers.items():
    print(f"{goal}: {hyperparameters}")

# %%
# What the further coordinates retain
# -----------------------------------
# The first two coordinates already arrange the images by digit, although the labels were not
# used. They explain only a small part of the pixel variance, which keeps growing with d.
figure, axes = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
lemdim.report.plot_embedding(result, axes[0], labels=digits)
lemdim.report.plot_variance(result, axes[1])

# %%
# Retaining more of the data need not help a particular task: these two digits may already be
# separable in the shape. To select d for a classifier, pass the labels as ``y``. The embeddings
# below are fitted on all images, but not on their labels.
for goal, hyperparameters in result.answers.items():
    embedding = lemdim.embed(X, **hyperparameters._asdict())
    accuracy = cross_val_score(LinearSVC(), embedding, digits).mean()
    print(f"{goal}: d = {hyperparameters.n_components}, accuracy = {accuracy:.3f}")

# %%
# Traverse the coordinates
# ------------------------
# Each row shows the mean image at five positions along one coordinate. Look for changes of digit,
# slant and stroke width.
lemdim.report.plot_walk(
    result, plt.figure(figsize=(7, 6), layout="constrained"), image_shape=(28, 28)
)
plt.show()
# sphinx_gallery_thumbnail_number = 2
