"""The embeddings that a search has fitted, kept for reuse up to a memory limit."""

from dataclasses import dataclass, field

from lemdim.core.hyperparameters import Hyperparameters, NeighborhoodParameters
from lemdim.core.parallel import MAX_CACHE_BYTES
from lemdim.embedding.base import EmbeddingResult, Reducer
from lemdim.embedding.component_alignment import fit_embedding
from lemdim.preprocessing.dataset import TrainingSet


@dataclass(frozen=True, eq=False)
class EmbeddingCache:
    """Embeddings of `dataset` by `reducer`. One of a nested reducer serves every lower d too."""

    dataset: TrainingSet
    reducer: Reducer
    _embeddings: dict[NeighborhoodParameters | Hyperparameters, EmbeddingResult] = field(
        default_factory=dict
    )

    def get_embedding(self, candidate: Hyperparameters) -> EmbeddingResult | None:
        """Return a cached embedding that has at least the candidate's d coordinates."""
        embedding = self._embeddings.get(self._get_key(candidate))
        if embedding and embedding.coordinates.shape[1] >= candidate.n_components:
            return embedding
        return None

    def store_embedding(self, candidate: Hyperparameters, embedding: EmbeddingResult) -> None:
        """Cache `embedding`, unless the cache would exceed `MAX_CACHE_BYTES`."""
        if embedding.coordinates.nbytes * len(self._embeddings) <= MAX_CACHE_BYTES:
            self._embeddings[self._get_key(candidate)] = embedding

    def get_or_fit_embedding(self, candidate: Hyperparameters) -> EmbeddingResult:
        """Return an embedding whose first d coordinates equal those of a fit at exactly d."""
        embedding = self.get_embedding(candidate)
        d = candidate.n_components
        if embedding:
            # Eigenvectors with tied eigenvalues depend on how many were computed.
            is_unstable = embedding.n_stable_components < d < embedding.coordinates.shape[1]
            if not (self.reducer.is_local and is_unstable):
                return embedding
        return fit_embedding(self.dataset, self.reducer, candidate.neighborhood, d)

    def _get_key(self, candidate: Hyperparameters) -> NeighborhoodParameters | Hyperparameters:
        return candidate.neighborhood if self.reducer.is_nested else candidate
