"""`DimensionSelector`: the selection as a scikit-learn transformer."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from lemdim.api.argument_types import (
    DataLike,
    MissingOption,
    RandomStateLike,
    StandardiseOption,
    TransformerLike,
)
from lemdim.api.selection import select_dimension
from lemdim.core import limits
from lemdim.core.arrays import BoolArray, FloatArray
from lemdim.core.atomic_write import write_atomically
from lemdim.core.parallel import use_thread_pool
from lemdim.core.task_runner import ProgressCallback
from lemdim.criteria import Criterion
from lemdim.model.fitted_model import FittedModel
from lemdim.model.out_of_sample import TransformResult
from lemdim.model.serialization import read_model, write_model
from lemdim.search.parameter_grid import FloatValues, IntegerValues


@dataclass(kw_only=True, repr=False, eq=False)
class DimensionSelector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer that selects its own dimension, number of neighbors and regularization.

    Parameters
    ----------
    goal : {"auto", "shape", "detail"}, default="auto"
        Which selection to embed, as in `select_dimension`.
    n_neighbors, n_components : int or iterable of int, optional
        The values of k and of d to search. By default they are adapted to the data.
    reg : float or iterable of float, optional
        The values of LLE's regularization to search.
    criterion : str or subclass of Criterion, default="geodesic"
        The criterion, as in `select_dimension`.
    method : str or transformer, default="lle"
        The embedding method, as in `select_dimension`.
    metric, standardise, missing, categories, drop
        The preprocessing, with the defaults of `select_dimension`.
    label_type : {"classes", "target"}, optional
        Whether `y` holds classes or a continuous target. By default it is inferred.
    n_repeats : int, default=0
        The number of random subsamples on which to repeat the selection.
    max_samples : int or None, default=5000
        Above this many distinct samples, a random subsample is fitted.
    cross_check : bool, default=False
        Whether to estimate the intrinsic dimension too.
    compare : bool, default=False
        Whether to compute the per-feature criterion too, which is slow.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the subsamples and the splits.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores.
    progress : callable, optional
        Called as ``progress(stage, n_done, n_total)``.

    Attributes
    ----------
    n_components_, n_neighbors_, reg_
        The selected hyperparameters.
    embedding_ : ndarray of shape (n_samples, n_components)
        The coordinates of the training samples.
    selection_ : Selection
        The full result. A selector from `load` does not have it.
    result_ : dict
        The result in the stored JSON format.
    n_features_in_ : int
        The number of columns seen in `fit`, including those named by `y`, `split_by` or `drop`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    See Also
    --------
    select_dimension : The same selection, with cross-validated scores and baselines.

    Examples
    --------
    >>> from sklearn.datasets import make_swiss_roll
    >>> from lemdim import DimensionSelector
    >>> X, _ = make_swiss_roll(1000, random_state=0)
    >>> selector = DimensionSelector().fit(X[:900])
    >>> selector.transform(X[900:]).shape
    (100, 2)
    """

    goal: limits.GoalName = "auto"
    n_neighbors: IntegerValues = None
    n_components: IntegerValues = None
    reg: FloatValues = None
    criterion: limits.CriterionName | type[Criterion] = "geodesic"
    method: limits.MethodName | TransformerLike = "lle"
    metric: limits.MetricName = "euclidean"
    standardise: StandardiseOption = False
    missing: MissingOption = "auto"
    categories: ArrayLike | None = None
    drop: ArrayLike | None = None
    label_type: limits.LabelType | None = None
    n_repeats: int = 0
    max_samples: int | None = limits.DEFAULT_MAX_SAMPLES
    cross_check: bool = False
    compare: bool = False
    random_state: RandomStateLike = 0
    n_jobs: int | None = -1
    progress: ProgressCallback | None = None

    def fit(
        self, X: DataLike, y: ArrayLike | None = None, split_by: ArrayLike | None = None
    ) -> Self:
        """Select the hyperparameters, and fit the embedding.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or AnnData of shape (n_samples, n_features)
            The training data.
        y : array-like of shape (n_samples,) or str, optional
            Class labels or a continuous target, which guide the selection, or the name of that
            column. It is ignored if it has several columns or fields.
        split_by : array-like of shape (n_samples,) or str, optional
            Each sample's group, or the name of that column, as in `select_dimension`.

        Returns
        -------
        self : DimensionSelector
            The fitted selector.
        """
        parameters = self.get_params(deep=False)
        self.selection_ = select_dimension(X, y, split_by=split_by, protocol=None, **parameters)
        # As in scikit-learn, only strings are feature names.
        column_labels = X.columns if isinstance(X, pd.DataFrame) else ()
        has_string_labels = all(isinstance(label, str) for label in column_labels)
        return self._set_model(self.selection_.model, has_string_labels)

    def fit_transform(
        self, X: DataLike, y: ArrayLike | None = None, split_by: ArrayLike | None = None
    ) -> FloatArray:
        """Fit the selector, and return the embedding of X.

        Parameters
        ----------
        X, y, split_by
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The coordinates of the training samples.
        """
        return self.fit(X, y, split_by).embedding_.copy()

    def transform(self, X: DataLike) -> FloatArray:
        """Map samples into the fitted embedding. A training sample gets its stored coordinates.

        It warns if it imputes missing values or unseen category levels, and if more samples are
        out of distribution than chance explains.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or AnnData of shape (n_samples, n_features)
            The samples. Named columns are matched by name. With ``metric="precomputed"``, each row
            holds the distances to all training samples.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The coordinates.
        """
        result = self._transform_samples(X)
        # The stack level skips scikit-learn's `set_output` wrapper.
        if sentences := result.imputation.format_sentences():
            warnings.warn(" ".join(sentences), stacklevel=3)
        if result.exceeds_chance:
            warnings.warn(
                f"Out of distribution: {int(result.is_far.sum()):,} of {len(result.is_far):,} "
                "rows. Their coordinates are unreliable, and is_far(X) identifies them.",
                stacklevel=3,
            )
        return result.coordinates

    def inverse_transform(self, X: ArrayLike) -> FloatArray | pd.DataFrame:
        """Reconstruct samples from their coordinates, in the original features and units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Coordinates in the embedding.

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_features)
            A DataFrame if there are categorical features. With the cosine metric the rows are
            directions, and with the Hellinger metric proportions.
        """
        check_is_fitted(self)
        with use_thread_pool(self.n_jobs):
            samples: FloatArray | pd.DataFrame = self._model.inverse_transform(X)
        return samples

    def is_far(self, X: DataLike) -> BoolArray:
        """Detect out-of-distribution samples, whose coordinates are unreliable.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or AnnData of shape (n_samples, n_features)
            The samples, as in `transform`.

        Returns
        -------
        ndarray of bool of shape (n_samples,)
            True for a sample that is far from the training samples, or poorly reconstructed.
        """
        return self._transform_samples(X).is_far

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `lemdim.load` and ``lemdim transform``.

        Parameters
        ----------
        path : str or path-like
            The ``.npz`` file, which is written atomically. It contains the training samples.
        """
        check_is_fitted(self)
        with write_atomically(Path(path)) as temporary_path:
            write_model(self._model, temporary_path)

    def _set_model(self, model: FittedModel, has_string_labels: bool = True) -> Self:
        self._model = model
        self.result_ = model.result
        self.embedding_ = model.embedding
        self.n_components_ = self._n_features_out = model.result["n_components"]
        self.n_neighbors_ = model.result["n_neighbors"]
        self.reg_ = model.result["reg"]
        preprocessor = model.preprocessor
        self.n_features_in_ = preprocessor.n_columns + len(preprocessor.excluded_columns)
        if preprocessor.input_names and has_string_labels:
            self.feature_names_in_ = np.array(preprocessor.input_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _transform_samples(self, X: DataLike) -> TransformResult:
        check_is_fitted(self)
        with use_thread_pool(self.n_jobs):
            return self._model.transform(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_precomputed = self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed
        tags.input_tags.sparse = tags.input_tags.allow_nan = not is_precomputed
        tags.target_tags.required = self.criterion == "accuracy"
        return tags


def load(path: str | os.PathLike[str]) -> DimensionSelector:
    """Load a fitted selector from a model file.

    Parameters
    ----------
    path : str or path-like
        A file from `DimensionSelector.save` or ``lemdim select --save``.

    Returns
    -------
    DimensionSelector
        The fitted selector. It takes samples in their original units.

    Raises
    ------
    InputError
        If the file is not a model, is corrupt, or has a newer format.
    """
    with use_thread_pool(1):
        model = read_model(Path(path))
    selector = DimensionSelector(standardise=model.preprocessor.scaler is not None)
    parameters = selector.get_params()
    settings = model.result["settings"].items()
    selector.set_params(**{name: value for name, value in settings if name in parameters})
    return selector._set_model(model)
