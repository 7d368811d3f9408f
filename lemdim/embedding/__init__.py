"""LLE, and the other dimensionality reduction methods whose dimension lemdim can select."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from lemdim.core.exceptions import InputError, Parameter
from lemdim.embedding.base import Reducer
from lemdim.embedding.lle import LLE
from lemdim.embedding.lle_variants import LTSA, EmbeddingStore, HessianLLE, ModifiedLLE
from lemdim.embedding.other_reducers import (
    IsomapReducer,
    MDSReducer,
    PCAReducer,
    TransformerAdapter,
)

# The built-in reducers, by the value of the `method` parameter.
METHODS: dict[str, Callable[[], Reducer]] = {
    reducer.name: reducer
    for reducer in (LLE, ModifiedLLE, HessianLLE, LTSA, IsomapReducer, PCAReducer, MDSReducer)
}


def make_reducer(method: object, seed: int) -> Reducer:
    """Return the reducer for a key of `METHODS`, or for a transformer that has `n_components`.

    `seed` replaces a transformer's ``random_state=None``.
    """
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]()
    if not _has_n_components(method):
        raise InputError(
            Parameter("method", method),
            f" is neither one of {', '.join(METHODS)} "
            "nor a scikit-learn transformer that has n_components.",
        )
    return TransformerAdapter(method, seed)


def iter_reducers(methods: Sequence[str]) -> Iterator[Reducer]:
    """Yield the reducer for each key of `METHODS`. Hessian LLE and LTSA share their embeddings."""
    store = EmbeddingStore()
    factories = METHODS | {variant.name: partial(variant, store) for variant in (HessianLLE, LTSA)}
    for method in methods:
        yield factories[method]()


def _has_n_components(method: object) -> bool:
    """Return whether `method` is an estimator instance with an `n_components` parameter."""
    if isinstance(method, type) or not hasattr(method, "get_params"):
        return False
    return "n_components" in method.get_params()
