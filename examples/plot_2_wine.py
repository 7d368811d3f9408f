"""
Wine: the dimension beside SVM accuracy
=======================================

With class labels, lemdim selects the smallest d beyond which the cross-validated accuracy of a
linear SVM stops improving. This example checks that selection against the baselines, on 178 wines
of three cultivars.
"""

# %%
# Select with labels
# ------------------
# The 13 measurements have different units, so they are standardized. Otherwise proline, whose
# values are in the hundreds, would dominate every distance.
import matplotlib.pyplot as plt
import pandas as pd

import lemdim

wine = lemdim.datasets.load("wine")
X = pd.DataFrame(wine.data, columns=wine.feature_names)
cultivar = pd.Series(wine.labels + 1, name="cultivar")
result = lemdim.select_dimension(X, cultivar, standardise=True)
print(result.summary())

# %%
# Accuracy against the dimension
# ------------------------------
# The error bars are standard deviations over the splits. Treat a difference that is smaller than
# they are as a tie. If PCA ties with LLE, prefer PCA, which is simpler and has no k to select.
figure, axes = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
lemdim.report.plot_accuracy(result, axes[0])
lemdim.report.plot_embedding(result, axes[1])

# %%
# Interpret the coordinates
# -------------------------
# ``drivers`` holds the loadings: each feature's slope along each coordinate, here in standard
# deviations. The sign of a coordinate is arbitrary, so compare signs only within one color.
loadings = result.drivers.iloc[:, :2].sort_values("dim_1")
figure, ax = plt.subplots(figsize=(7, 5), layout="constrained")
loadings.plot.barh(ax=ax, xlabel="Loading (standard deviations)", ylabel="", width=0.8)
ax.axvline(0, color="black", linewidth=0.8)
plt.show()
