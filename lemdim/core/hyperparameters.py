"""The hyperparameters of an embedding: `n_neighbors` (k), `reg` and `n_components` (d)."""

from dataclasses import dataclass
from typing import NamedTuple

# Used to interpolate new samples for reducers without these parameters, such as PCA. The
# regularization is scikit-learn's default, as a fraction of the local Gram matrix's trace.
DEFAULT_N_NEIGHBORS = 12
DEFAULT_REG = 1e-3
# Keeps manifolds that curve in many directions from collapsing.
HIGH_REG = 3e-2
# Retains the low-variance directions that predict the targets of spectra.
LOW_REG = 1e-5
# The values of d at which a held-out error is evaluated by default, about evenly spaced in ln d.
DIMENSION_STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


def clip_n_neighbors(n_neighbors: int, n_samples: int) -> int:
    """Cap `n_neighbors` at the number of other samples, ``n_samples - 1``."""
    return min(n_neighbors, n_samples - 1)


@dataclass(frozen=True, order=True)
class NeighborhoodParameters:
    """The hyperparameters other than d. Those that the reducer lacks are None."""

    n_neighbors: int | None
    reg: float | None

    @property
    def effective_n_neighbors(self) -> int:
        """`n_neighbors`, or its default for a reducer that has none."""
        return self.n_neighbors or DEFAULT_N_NEIGHBORS

    @property
    def effective_reg(self) -> float:
        """`reg`, or its default for a reducer that has none."""
        return self.reg or DEFAULT_REG

    def clip_to_samples(self, n_samples: int) -> "NeighborhoodParameters":
        """Return a copy whose `n_neighbors`, if it has one, is below `n_samples`."""
        if self.n_neighbors is None:
            return self
        return NeighborhoodParameters(clip_n_neighbors(self.n_neighbors, n_samples), self.reg)

    def add_dimension(self, n_components: int) -> "Hyperparameters":
        """Return the candidate that has these parameters and `n_components` dimensions."""
        return Hyperparameters(self.n_neighbors, self.reg, n_components)


class Hyperparameters(NamedTuple):
    """One candidate of the grid search. Parameters that the reducer lacks are None.

    Attributes
    ----------
    n_neighbors : int or None
        The number of neighbors, k.
    reg : float or None
        LLE's regularization.
    n_components : int
        The dimension of the embedding, d.
    """

    n_neighbors: int | None
    reg: float | None
    n_components: int

    @property
    def neighborhood(self) -> NeighborhoodParameters:
        """The parameters other than `n_components`."""
        return NeighborhoodParameters(self.n_neighbors, self.reg)
