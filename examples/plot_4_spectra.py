"""
Spectra with a continuous target
================================

With a continuous target, lemdim selects d by the cross-validated R² of ridge regression. This
example simulates a case where a nonlinear embedding helps: temperature shifts an absorption band,
so no single wavelength is linear in the temperature.
"""

# %%
# Simulate the spectra
# --------------------
# Two latent variables generate the 150 channels. Temperature moves the first band, and
# concentration scales the second.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import lemdim

rng = np.random.default_rng(0)
n_samples = 400
wavelengths = np.arange(1100, 1700, 4)
temperature = pd.Series(rng.uniform(20, 80, n_samples), name="Temperature (°C)")
concentration = rng.uniform(0.2, 1.5, n_samples)


def compute_band(center, width):
    """Return a Gaussian band of height 1 for each value of `center`, in nanometers."""
    return np.exp(-0.5 * ((wavelengths - np.reshape(center, (-1, 1))) / width) ** 2)


absorbance = compute_band(1120 + 4 * temperature, width=20)
absorbance += concentration[:, np.newaxis] * compute_band(1580, width=30)
absorbance += rng.normal(scale=0.02, size=absorbance.shape)
spectra = pd.DataFrame(absorbance, columns=wavelengths.astype(str))

figure, ax = plt.subplots(figsize=(8, 3.5), layout="constrained")
for index in temperature.sort_values().index[::95]:
    ax.plot(wavelengths, absorbance[index], label=f"{temperature[index]:.0f} °C")
ax.set(xlabel="Wavelength (nm)", ylabel="Absorbance")
figure.legend(loc="outside right center")

# %%
# Select for the target
# ---------------------
# The channels share one unit, so they are not standardized, which would amplify the channels
# that hold only noise. Compare the R² of LLE with that of the linear baselines, and note how many
# coordinates each needs.
result = lemdim.select_dimension(spectra, temperature)
print(result.summary())

figure, axes = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
lemdim.report.plot_accuracy(result, axes[0])
lemdim.report.plot_embedding(result, axes[1])

# %%
# Check against the latent variables
# ----------------------------------
# A target selects the coordinates that predict it, which need not retain the other variables.
# Without the target, the selection aims to retain everything that varies. A simulation can
# verify this, by predicting each latent variable from the coordinates. Points on the diagonal mean
# that the variable is retained.
embedding = lemdim.select_dimension(spectra, goal="detail", cross_check=False).embedding
latent_variables = {"Temperature (°C)": temperature, "Concentration": concentration}

figure, axes = plt.subplots(1, 2, figsize=(9, 4.4), layout="constrained")
for ax, (name, values) in zip(axes, latent_variables.items(), strict=True):
    predictions = cross_val_predict(KNeighborsRegressor(), embedding, values)
    ax.scatter(values, predictions, s=8)
    ax.axline((values.mean(), values.mean()), slope=1, color="gray", linestyle="--")
    title = f"{name}: R² = {r2_score(values, predictions):.2f}"
    ax.set(title=title, xlabel="True value", ylabel="Cross-validated prediction")
figure.suptitle(f"Selected without the target: d = {embedding.shape[1]}")
plt.show()
