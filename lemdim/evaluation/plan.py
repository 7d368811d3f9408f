"""How a selection uses `y`: the encoded target and its outer splits, or why it cannot be scored."""

from dataclasses import dataclass, replace

import numpy as np

from lemdim.core.exceptions import ScoringError
from lemdim.core.limits import LabelType, ProtocolName
from lemdim.core.text_formatting import format_count
from lemdim.core.validation import has_multiple_outputs
from lemdim.embedding.base import Reducer
from lemdim.evaluation.label_conversion import convert_labels
from lemdim.evaluation.label_type import RawTarget
from lemdim.evaluation.splitting import N_FOLDS, TrainTestSplit
from lemdim.evaluation.targets import Target, encode_target
from lemdim.evaluation.validation import ValidationScorer
from lemdim.preprocessing.pipeline import PreprocessedData
from lemdim.preprocessing.sentinel_detection import MissingValues

# Small test sets give noisy scores, so they get more splits if the reducer is fast to refit.
SMALL_SAMPLE_SIZE = 500
N_SMALL_SAMPLE_SPLITS = 5
FAST_METHODS = ("lle", "pca")


@dataclass(frozen=True)
class EvaluationConfig:
    """The arguments of `select_dimension` that determine how `y` is scored."""

    protocol: ProtocolName | None
    label_type: LabelType | None
    seed: int


@dataclass(frozen=True, eq=False)
class EvaluationPlan:
    """The labels, and the means to score them. Without `y`, every field has its default.

    Attributes
    ----------
    labels : RawTarget, optional
        The validated `y`.
    scorer : ValidationScorer, optional
        Selects hyperparameters by the labels.
    outer_splits : tuple of TrainTestSplit
        The splits that test the selection; none if `protocol` is None.
    protocol : {"held-out", "paper"}, optional
        Whether the embeddings of those splits are fitted without their test samples.
    skip_reason : str, optional
        Why `y` cannot be scored.
    """

    labels: RawTarget | None = None
    scorer: ValidationScorer | None = None
    outer_splits: tuple[TrainTestSplit, ...] = ()
    protocol: ProtocolName | None = None
    skip_reason: str | None = None


def build_evaluation_plan(
    y: object,
    data: PreprocessedData,
    config: EvaluationConfig,
    reducer: Reducer,
    missing: MissingValues = "auto",
) -> EvaluationPlan:
    """Encode `y` and draw its splits. Labels that cannot be scored give a `skip_reason`."""
    if y is None:
        return EvaluationPlan()
    y = data.annotations.resolve_values(y)
    # In a pipeline, `y` is meant for the last step, which may predict several targets.
    if config.protocol is None and has_multiple_outputs(y):
        return EvaluationPlan(skip_reason="y has several columns, and one is needed.")
    labels, n_sentinels = convert_labels(y, data, missing, config.label_type)
    try:
        target = encode_target(labels, data, config.seed)
    except ScoringError as error:
        return EvaluationPlan(labels, skip_reason=str(error))
    if n_sentinels:
        note = f"y holds a missing-value sentinel in {format_count(n_sentinels, 'row')}."
        target = replace(target, notes=(note, *target.notes), warnings=(note, *target.warnings))
    n_splits = _count_outer_splits(target, reducer, config.protocol)
    splits = target.splitter.make_splits(np.arange(len(target)), n_splits, config.seed + 1)
    scorer = ValidationScorer(target, splits, config.seed)
    return EvaluationPlan(labels, scorer, tuple(splits), config.protocol)


def _count_outer_splits(target: Target, reducer: Reducer, protocol: ProtocolName | None) -> int:
    if protocol is None:
        return 0
    if target.split_by == "blocks":  # There is only one partition into blocks.
        return N_FOLDS
    if target.split_by == "subjects":  # With few subjects, one partition is too noisy.
        return 2 * N_FOLDS
    is_fast = protocol == "paper" or reducer.name in FAST_METHODS
    return N_SMALL_SAMPLE_SPLITS if is_fast and len(target) <= SMALL_SAMPLE_SIZE else N_FOLDS
