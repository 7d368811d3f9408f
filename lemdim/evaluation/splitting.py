"""Stratified cross-validation splits that keep dependent samples in one fold.

This does the job of scikit-learn's `StratifiedGroupKFold`, which does not stratify a continuous
target, and whose import would double the run time of a small selection.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from lemdim.core.arrays import FloatArray, IndexArray

N_FOLDS = 3


@dataclass(frozen=True, eq=False)
class TrainTestSplit:
    """The indices of the training samples and of the test samples."""

    train: IndexArray
    test: IndexArray

    def renumber_samples(self) -> "TrainTestSplit":
        """Return the same split of the samples ``concatenate([train, test])``."""
        n_train = len(self.train)
        return TrainTestSplit(np.arange(n_train), np.arange(n_train, n_train + len(self.test)))


@dataclass(frozen=True, eq=False)
class StratifiedGroupSplitter:
    """Repeated 3-fold cross-validation, stratified by the target, with each group in one fold.

    Attributes
    ----------
    group_ids : ndarray of shape (n_samples,)
        Samples with one id are never on both sides of a split.
    strata : ndarray of shape (n_samples,)
        Integer classes, or the values of a continuous target.
    times : ndarray of shape (n_samples,), optional
        If given, the folds are contiguous blocks of time within each class, and not random.
    """

    group_ids: IndexArray
    strata: FloatArray | IndexArray
    times: IndexArray | None = None

    def make_splits(self, indices: IndexArray, n_splits: int, seed: int) -> list[TrainTestSplit]:
        """Split the samples `indices`. The folds are drawn again after every `N_FOLDS` splits."""
        _, first_members, group_indices = np.unique(
            self.group_ids[indices], return_index=True, return_inverse=True
        )
        n_folds = min(N_FOLDS, len(first_members))
        if n_folds == 1:  # A single group can only be tested on itself.
            return [TrainTestSplit(indices, indices)] * n_splits
        rng = np.random.default_rng(seed)
        splits: list[TrainTestSplit] = []
        while len(splits) < n_splits:
            fold_ids = self._assign_folds(indices[first_members], n_folds, rng)[group_indices]
            for fold in range(n_folds):
                splits.append(TrainTestSplit(indices[fold_ids != fold], indices[fold_ids == fold]))
        return splits[:n_splits]

    def _assign_folds(
        self, indices: IndexArray, n_folds: int, rng: np.random.Generator
    ) -> IndexArray:
        """Return the fold of each sample in `indices`, each of which represents one group."""
        n_groups = len(indices)
        strata = self.strata[indices]
        if self.times is not None:
            classes = strata if strata.dtype.kind == "i" else np.zeros(n_groups)
            times = pd.Series(self.times[indices]).groupby(classes)
            positions = (times.rank() - 0.5) / times.transform("size")
            # Ranked across the classes, so that no fold is empty however small they are.
            return np.asarray((positions.rank(method="first") - 1) * n_folds // n_groups, np.intp)
        # In order of the strata, each run of `n_folds` groups gets a permutation of the folds.
        shuffled = rng.permutation(n_groups)
        order = shuffled[np.argsort(strata[shuffled], kind="stable")]
        runs = np.tile(np.arange(n_folds), (-(-n_groups // n_folds), 1))
        fold_ids = np.empty(n_groups, np.intp)
        fold_ids[order] = rng.permuted(runs, axis=1).ravel()[:n_groups]
        return fold_ids


def merge_split_groups(duplicate_ids: IndexArray, subject_ids: IndexArray | None) -> IndexArray:
    """Return group ids that join duplicates, and samples of one subject.

    If duplicates would join over half of the samples in one group, only the subjects count.
    """
    if subject_ids is None:
        return duplicate_ids
    subject_ids = pd.factorize(subject_ids)[0]
    # A bipartite graph: nodes for duplicate ids count upward, and those for subjects downward.
    n_nodes = duplicate_ids.max() + subject_ids.max() + 2
    edges = (duplicate_ids, n_nodes - 1 - subject_ids)
    graph = csr_array((np.ones(len(duplicate_ids)), edges), (n_nodes, n_nodes))
    group_ids = connected_components(graph, directed=False)[1][duplicate_ids]
    if 2 * np.bincount(group_ids).max() > len(group_ids):
        return subject_ids
    return np.asarray(group_ids, np.intp)
