"""`select_dimension`: from data to the selected hyperparameters and their embedding."""

from numpy.typing import ArrayLike

from lemdim.api.argument_types import (
    DataLike,
    MissingOption,
    RandomStateLike,
    StandardiseOption,
    TransformerLike,
)
from lemdim.api.config import (
    SelectionConfig,
    build_search_config,
    preprocess_for_search,
    resolve_criterion,
)
from lemdim.api.estimation import estimate_intrinsic_dimension
from lemdim.api.result_builder import build_selection
from lemdim.api.results import Selection
from lemdim.core import limits
from lemdim.core.arrays import resolve_seed
from lemdim.core.exceptions import ScoringError
from lemdim.core.parallel import run_concurrently, use_thread_pool
from lemdim.core.task_runner import ProgressCallback, TaskRunner
from lemdim.criteria import Criterion
from lemdim.embedding import make_reducer
from lemdim.evaluation.cross_validation import build_cross_validator
from lemdim.evaluation.plan import EvaluationConfig, build_evaluation_plan
from lemdim.preprocessing.pipeline import PreprocessingConfig
from lemdim.search.goal_resolution import resolve_goal
from lemdim.search.grid_search import run_search
from lemdim.search.parameter_grid import FloatValues, IntegerValues, ParameterGrid
from lemdim.search.search_diagnostics import compute_selection_diagnostics
from lemdim.search.stability import count_votes


def select_dimension(
    X: DataLike,
    y: ArrayLike | None = None,
    *,
    goal: limits.GoalName = "auto",
    n_neighbors: IntegerValues = None,
    n_components: IntegerValues = None,
    reg: FloatValues = None,
    criterion: limits.CriterionName | type[Criterion] = "geodesic",
    method: limits.MethodName | TransformerLike = "lle",
    metric: limits.MetricName = "euclidean",
    standardise: StandardiseOption = False,
    missing: MissingOption = "auto",
    categories: ArrayLike | None = None,
    drop: ArrayLike | None = None,
    label_type: limits.LabelType | None = None,
    split_by: ArrayLike | None = None,
    n_repeats: int = 0,
    max_samples: int | None = limits.DEFAULT_MAX_SAMPLES,
    cross_check: bool = True,
    compare: bool = False,
    protocol: limits.ProtocolName | None = "held-out",
    random_state: RandomStateLike = 0,
    n_jobs: int | None = -1,
    progress: ProgressCallback | None = None,
) -> Selection:
    """Select the dimension, the number of neighbors and the regularization, and embed X.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or AnnData of shape (n_samples, n_features)
        The data. With ``metric="precomputed"``, distances of shape (n_samples, n_samples).
    y : array-like of shape (n_samples,) or str, optional
        Class labels or a continuous target. None, NaN or a sentinel marks an unlabeled sample. A
        string names a column of X, which is then not a feature, or of an AnnData's `obs`.
    goal : {"auto", "shape", "detail"}, default="auto"
        Which selection to embed. "shape" is the minimal embedding that shows the manifold.
        "detail" is the smallest d beyond which a held-out error stops improving: the
        cross-validated error on `y`, or without `y` the reconstruction error. "auto" is the detail.
    n_neighbors, n_components : int or iterable of int, optional
        The values of k and of d to search. By default they are adapted to the data.
    reg : float or iterable of float, optional
        The values of LLE's regularization to search, as in scikit-learn.
    criterion : str or subclass of Criterion, default="geodesic"
        "geodesic", "per-feature" (as published), "residual-variance", "accuracy", or a custom
        criterion. With any but the default, that criterion's selection is embedded.
    method : str or transformer, default="lle"
        "lle", "modified", "hessian", "ltsa", "isomap", "pca", "mds", or a scikit-learn transformer
        that has `n_components`.
    metric : {"euclidean", "cosine", "hellinger", "precomputed"}, default="euclidean"
        The distance between samples. "hellinger" is for counts and proportions.
    standardise : bool or "auto", default=False
        Whether to scale each feature to mean 0 and variance 1. "auto" does so if the features'
        units seem to differ.
    missing : "auto", "none", float or list of float, default="auto"
        Sentinel values that mark a missing value, in addition to NaN. "auto" detects unambiguous
        ones, such as -9999. Missing values are imputed from each sample's neighbors.
    categories : list of str or int, optional
        The names, or for an array the indices, of the categorical columns. Columns with a
        categorical dtype need not be listed.
    drop : list of str, optional
        The names of columns of X that are not features, such as identifiers.
    label_type : {"classes", "target"}, optional
        Whether `y` holds classes or a continuous target. By default it is inferred.
    split_by : array-like of shape (n_samples,) or str, optional
        Each sample's group, such as its subject, or the name of that column of X or of `obs`. No
        group is on both sides of a cross-validation split.
    n_repeats : int, default=0
        The number of random subsamples on which to repeat the selection, for `Selection.votes`.
    max_samples : int or None, default=5000
        Above this many distinct samples, a random subsample is fitted and the rest are transformed
        out of sample. None fits every sample.
    cross_check : bool, default=True
        Whether to estimate the intrinsic dimension too.
    compare : bool, default=False
        Whether to compute the per-feature criterion too, which is slow.
    protocol : {"held-out", "paper"} or None, default="held-out"
        How the selection is scored on `y`. "held-out" fits the embedding on the training samples
        of each split, "paper" fits it on all samples, and None reports no score.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the subsamples and the splits.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores. It never changes the result.
    progress : callable, optional
        Called as ``progress(stage, n_done, n_total)``.

    Returns
    -------
    Selection
        The selected hyperparameters, the embedding, and the evidence for them.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    See Also
    --------
    DimensionSelector : The same selection as a scikit-learn transformer.
    estimate_dimension : The intrinsic dimension alone.

    Examples
    --------
    >>> from sklearn.datasets import make_swiss_roll
    >>> import lemdim
    >>> X, _ = make_swiss_roll(1000, random_state=0)
    >>> result = lemdim.select_dimension(X)
    >>> result.n_components
    2
    >>> result.embedding.shape
    (1000, 2)
    """
    seed = resolve_seed(random_state)
    config = SelectionConfig(
        preprocessing=PreprocessingConfig(
            metric=metric,
            standardise=standardise,
            missing=missing,
            categories=categories,
            split_by=split_by,
            label_column=y if isinstance(y, str) else None,
            drop=drop,
            max_samples=max_samples,
            seed=seed,
        ),
        evaluation=EvaluationConfig(protocol=protocol, label_type=label_type, seed=seed),
        grid=ParameterGrid.from_arguments(n_neighbors, n_components, reg),
        method=method,
        reducer=make_reducer(method, seed),
        runner=TaskRunner(n_jobs, progress),
        criterion=resolve_criterion(criterion, has_labels=y is not None),
        goal=goal,
        compare=compare,
        n_repeats=n_repeats,
    )
    with use_thread_pool(n_jobs):
        data = preprocess_for_search(X, config, has_labels=y is not None)
        plan = build_evaluation_plan(y, data, config.evaluation, config.reducer, missing)
        search_config = build_search_config(config, plan)
        search, estimate = run_concurrently(
            lambda: run_search(data.dataset, search_config, config.runner),
            lambda: estimate_intrinsic_dimension(data, seed) if cross_check else None,
        )
        resolution = resolve_goal(search, config.goal, len(plan.outer_splits), data.dependence)
        diagnostics = compute_selection_diagnostics(data, search, resolution.selected, n_jobs)

        accuracy = None
        accuracy_skipped = plan.skip_reason
        if validator := build_cross_validator(plan, data.dataset, config.reducer, config.runner):
            try:
                accuracy = validator.score_selections(resolution.selections, search.grid_candidates)
            except ScoringError as error:
                accuracy_skipped = str(error)
        votes = count_votes(
            data.dataset, search_config, config.goal, config.n_repeats, config.runner
        )
    return build_selection(
        config=config,
        search=search,
        resolution=resolution,
        diagnostics=diagnostics,
        labels=plan.labels,
        estimate=estimate,
        accuracy=accuracy,
        accuracy_skipped=accuracy_skipped,
        votes=votes,
    )
