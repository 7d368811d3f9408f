"""Type aliases for the arguments of the public API."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

# An array, DataFrame, Arrow table, sparse matrix or AnnData object. They share no base class.
DataLike: TypeAlias = Any
# A scikit-learn transformer that has an `n_components` parameter.
TransformerLike: TypeAlias = Any
StandardiseOption: TypeAlias = bool | Literal["auto"]
MissingOption: TypeAlias = Literal["auto", "none"] | ArrayLike | None
RandomStateLike: TypeAlias = int | np.random.Generator | np.random.RandomState | None
