"""The interface between the grid search and a dimensionality reduction method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from lemdim.core.arrays import FloatArray
from lemdim.core.hyperparameters import NeighborhoodParameters
from lemdim.geometry.sample_set import SampleSet


@dataclass(frozen=True)
class EmbeddingResult:
    """An embedding of the training points.

    Attributes
    ----------
    coordinates : ndarray of shape (n_points, n_components)
        The embedding, in multiples of `unit`.
    transform : callable or None
        The method's map from feature rows to coordinates. If None, new samples are interpolated
        with barycenter weights, as in LLE.
    unique : bool
        False if the neighbor graph has several closed classes, or if the alignment matrix has more
        non-constant null vectors than `n_components`.
    n_stable_components : int
        The number of leading columns that are known not to depend on `n_components`. Eigenvectors
        with tied eigenvalues do depend on it.
    by_group : bool
        Whether each separated cluster has its own coordinate system. `get_coordinates` aligns them.
    unit : float
        The factor from `coordinates` to the scale of the user's result and of `transform`.
    """

    coordinates: FloatArray
    transform: Callable[[FloatArray], FloatArray] | None = None
    unique: bool = True
    n_stable_components: int = 0
    by_group: bool = False
    unit: float = 1.0


class Reducer(ABC):
    """A dimensionality reduction method, with the properties that let the grid search save work.

    Attributes
    ----------
    name : str
        The value of the `method` parameter, or a transformer's class name.
    has_neighbors, has_reg : bool
        Whether the method takes `n_neighbors`, and `reg`.
    is_nested : bool
        Whether the first d columns of a wider embedding are the embedding in d dimensions.
    is_local : bool
        Whether the method uses a neighbor graph, and so must embed separated clusters one by one.
    supports_transform : bool
        False if the method defines no out-of-sample extension, so that only interpolation is left.
    supports_screening : bool
        Whether the best `n_neighbors` on a subsample is also the best on all samples.
    """

    name: str
    has_neighbors: bool
    has_reg: bool
    is_nested: bool
    is_local: bool
    supports_transform: bool = True
    supports_screening: bool = True

    @abstractmethod
    def fit(
        self, data: SampleSet, neighborhood: NeighborhoodParameters, n_components: int
    ) -> EmbeddingResult:
        """Embed `data` in `n_components` dimensions, or raise `EmbeddingError`.

        ``neighborhood.n_neighbors`` must be below ``len(data)``, which `fit_embedding` ensures.
        """
