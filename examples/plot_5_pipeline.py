"""
A pipeline, applied to new samples
==================================

:class:`lemdim.DimensionSelector` is a scikit-learn transformer. This example fits it in a pipeline,
saves it, transforms new samples, and detects samples for which the embedding is not valid.
"""

# %%
# Fit and score
# -------------
# The selection happens inside ``fit``, so the test images influence neither the hyperparameters
# nor the embedding.
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import lemdim

X, y = load_digits(n_class=5, return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
pipeline = make_pipeline(lemdim.DimensionSelector(), LinearSVC()).fit(X_train, y_train)
selector = pipeline[0]
print(f"d = {selector.n_components_}, k = {selector.n_neighbors_}, reg = {selector.reg_}")
print(f"Test accuracy: {pipeline.score(X_test, y_test):.3f}")

# %%
# Save, load and transform
# ------------------------
# A new sample gets the weighted mean of its nearest training samples' coordinates. The model file
# therefore contains the training samples, and is as confidential as they are.
with TemporaryDirectory() as directory:
    model_path = Path(directory) / "model.npz"
    selector.save(model_path)
    model = lemdim.load(model_path)
test_embedding = model.transform(X_test)

figure, axes = plt.subplots(1, 2, figsize=(10, 4.8), sharex=True, sharey=True, layout="constrained")
lemdim.report.plot_embedding(selector.embedding_, axes[0], labels=y_train).set_title("Training")
lemdim.report.plot_embedding(test_embedding, axes[1], labels=y_test).set_title("New samples")

# %%
# Detect out-of-distribution samples
# ----------------------------------
# ``transform`` returns coordinates for any input, even a meaningless one. ``is_far`` flags the
# samples that the training data cannot reconstruct. It also flags a small fraction of ordinary
# samples by chance, and can miss unfamiliar ones that resemble the training data.
all_images, all_digits = load_digits(return_X_y=True)
batches = {
    "Test images": X_test,
    "Digits 5 to 9, not in training": all_images[all_digits >= 5],
    "Shuffled pixels": np.random.default_rng(0).permuted(X_test, axis=1),
}
flagged_percentages = [100 * model.is_far(batch).mean() for batch in batches.values()]

figure, ax = plt.subplots(figsize=(7, 2.5), layout="constrained")
ax.bar_label(ax.barh(list(batches), flagged_percentages), fmt="%.0f%%", padding=3)
ax.set(xlabel="Samples flagged by is_far (%)", xlim=(0, 110))
ax.invert_yaxis()
plt.show()
