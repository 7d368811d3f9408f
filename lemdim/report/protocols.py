"""What the plots require of the result classes, which `lemdim.report` must not import."""

from collections.abc import Hashable, Mapping
from typing import Any, Protocol, TypeAlias, TypeGuard

import pandas as pd

from lemdim.core.arrays import FloatArray
from lemdim.core.records import SelectionRecord
from lemdim.model.explanation import EmbeddingExplainer

# One label, or other value to color by, per sample. The dtype is the user's.
LabelSeries: TypeAlias = "pd.Series[Any]"


class SupportsToDict(Protocol):
    """A `Selection` or an `Estimate`."""

    def to_dict(self) -> Mapping[str, object]:
        """Return the result in the stored JSON format."""


# A result, or its stored JSON. That of an earlier version may lack keys.
ResultLike: TypeAlias = SupportsToDict | Mapping[str, object]


class SupportsLocalDimensions(Protocol):
    """An `Estimate`."""

    @property
    def local_dimensions(self) -> FloatArray:
        """The intrinsic dimension around each sample, of shape (n_samples,)."""


class SupportsEmbedding(Protocol):
    """An embedding and the labels of its samples."""

    @property
    def embedding(self) -> FloatArray:
        """The coordinates, of shape (n_samples, n_components)."""

    @property
    def labels(self) -> "LabelSeries | None":
        """The label of each sample, if there are labels."""

    @property
    def label_type(self) -> str | None:
        """``"classes"`` or ``"target"``, if there are labels."""


class SelectionLike(SupportsEmbedding, Protocol):
    """A `Selection`."""

    @property
    def record(self) -> SelectionRecord:
        """The result in the stored JSON format."""

    @property
    def estimate(self) -> SupportsLocalDimensions | None:
        """The intrinsic-dimension estimate, if it was computed."""

    @property
    def explanation(self) -> EmbeddingExplainer:
        """The training data and the fitted mapping."""

    @property
    def row_errors(self) -> FloatArray:
        """The reconstruction error of each sample, of shape (n_samples,)."""

    @property
    def drivers(self) -> pd.DataFrame:
        """The slope of each feature along each coordinate, indexed by feature name."""

    @property
    def variance_explained(self) -> pd.DataFrame:
        """The columns `explained` and `pca`, indexed by dimension."""


class MethodComparisonLike(Protocol):
    """The result of `compare_methods`, which is a table with one row per method."""

    @property
    def embeddings(self) -> Mapping[str, FloatArray]:
        """Each method's embedding, by name."""

    @property
    def labels(self) -> "LabelSeries | None":
        """The label of each sample, if there are labels."""

    @property
    def label_type(self) -> str | None:
        """``"classes"`` or ``"target"``, if there are labels."""

    def summary(self) -> str:
        """Return text whose first line names the best method."""

    def __contains__(self, column: Hashable, /) -> bool: ...

    def __getitem__(self, column: Hashable, /) -> Any: ...


def is_selection(result: object) -> TypeGuard[SelectionLike]:
    """Return whether `result` is a `Selection`, without evaluating its lazy properties."""
    return hasattr(result, "explanation")
