"""
Unrolling a Swiss roll
======================

A Swiss roll is a flat sheet rolled up in three dimensions. LLE can unroll it, but only with a
suitable number of neighbors k and regularization ``reg``. This example lets
:func:`lemdim.select_dimension` select both, together with the dimension d.
"""

# %%
# Select the hyperparameters
# --------------------------
# The selection sees only ``X``. The position along the roll is used to color the plots.
import matplotlib.pyplot as plt
from sklearn.datasets import make_swiss_roll
from sklearn.decomposition import PCA

import lemdim

X, position = make_swiss_roll(1000, random_state=0)
result = lemdim.select_dimension(X)
print(result.summary())

# %%
# Read the cost curves
# --------------------
# The cost compares geodesic distances in the data and in the embedding. It falls steeply until
# the embedding has a coordinate for each direction of the sheet. Further coordinates gain less
# than the dimension penalty adds.
figure, ax = plt.subplots(figsize=(6.5, 4.5), layout="constrained")
lemdim.report.plot_costs(result, ax)

# %%
# Compare with other embeddings
# -----------------------------
# In a faithful embedding the color changes smoothly in one direction. With too many neighbors,
# neighborhoods span adjacent layers of the roll, and LLE folds the sheet. PCA is a linear
# projection, so it cannot unroll the sheet at all.
embeddings = {
    f"LLE, selected: k = {result.n_neighbors}, reg = {result.reg:g}": result.embedding,
    "LLE, too many neighbors: k = 80": lemdim.embed(X, n_neighbors=80, n_components=2),
    "PCA": PCA(n_components=2).fit_transform(X),
}
figure = plt.figure(figsize=(8, 7), layout="constrained")
ax = figure.add_subplot(2, 2, 1, projection="3d", elev=10, azim=-75, title="Data")
ax.scatter(*X.T, c=position, s=8)
for panel_index, (title, embedding) in enumerate(embeddings.items(), start=2):
    ax = figure.add_subplot(2, 2, panel_index, title=title)
    points = ax.scatter(embedding[:, 0], embedding[:, 1], c=position, s=8)
    ax.set(xlabel="Coordinate 1", ylabel="Coordinate 2")
figure.colorbar(points, ax=figure.axes, label="Position along the roll", shrink=0.5)
plt.show()
# sphinx_gallery_thumbnail_number = 2
