"""
Estimating the intrinsic dimension
==================================

The intrinsic dimension is the number of variables that generate the data.
:func:`lemdim.estimate_dimension` estimates it without fitting an embedding, from six estimators and
a calibrated estimate with an interval.
"""

# %%
# Six estimators on one manifold
# ------------------------------
# ``"S5"`` is a five-dimensional sphere. The estimators use different statistics of the
# nearest-neighbor graph and the minimum spanning tree, so their agreement is informative.
import matplotlib.pyplot as plt
import numpy as np

import lemdim

estimate = lemdim.estimate_dimension(lemdim.datasets.make_manifold("S5"))
print(estimate.summary())

figure, ax = plt.subplots(figsize=(6.5, 4), layout="constrained")
lemdim.report.plot_estimators(estimate, ax)

# %%
# Bias in higher dimensions
# -------------------------
# With a fixed number of samples, more and more of them lie near the boundary as the dimension
# grows, and the estimators based on neighbor distances fall below the truth. Quote the calibrated
# estimate, which corrects for this bias. Noise-free cubes are a favorable case for it, so expect
# larger errors on real data.
rng = np.random.default_rng(0)
true_dimensions = [2, 4, 8, 12, 16, 20]
estimates = []
for dimension in true_dimensions:
    # A cube, rotated into 30 features.
    basis, _ = np.linalg.qr(rng.normal(size=(30, dimension)))
    estimates.append(lemdim.estimate_dimension(rng.uniform(size=(1000, dimension)) @ basis.T))

figure, ax = plt.subplots(figsize=(8, 4.5), layout="constrained")
ax.axline((0, 0), slope=1, color="gray", linestyle="--", label="Truth")
for name, marker in zip(estimates[0].estimates, "sv^<>D", strict=True):
    values = [estimate.estimates[name] for estimate in estimates]
    ax.plot(true_dimensions, values, marker=marker, markersize=4, linewidth=0.8, label=name)
consensus = [estimate.consensus for estimate in estimates]
lower_bounds, upper_bounds = np.transpose([estimate.interval for estimate in estimates])
ax.plot(true_dimensions, consensus, "o-", color="black", label="Calibrated estimate")
ax.fill_between(true_dimensions, lower_bounds, upper_bounds, color="0.9", label="Its interval")
ax.set(xlabel="True dimension", ylabel="Estimated dimension", xticks=true_dimensions)
figure.legend(loc="outside right center")

# %%
# A dimension that varies
# -----------------------
# One number cannot describe a line attached to a square. ``local_dimensions`` gives a rough,
# uncalibrated value for each sample, which is enough to tell the two parts apart.
square = rng.uniform(size=(900, 2))
line = np.column_stack([rng.uniform(1, 2.5, 200), np.full(200, 0.5)])
X = np.vstack([square, line])
local_dimensions = lemdim.estimate_dimension(X).local_dimensions

figure, ax = plt.subplots(figsize=(8, 3.2), layout="constrained")
points = ax.scatter(*X.T, c=local_dimensions, s=8)
ax.set(xlabel="Feature 1", ylabel="Feature 2", aspect="equal")
figure.colorbar(points, label="Local dimension")
plt.show()
# sphinx_gallery_thumbnail_number = 2
