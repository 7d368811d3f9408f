"""From the search's selections to the one that is embedded, and how certain its dimension is."""

from collections.abc import Mapping
from dataclasses import dataclass

from lemdim.core.hyperparameters import Hyperparameters
from lemdim.core.limits import GoalName
from lemdim.criteria import GeodesicCost
from lemdim.evaluation.cross_validation import NestedSelection
from lemdim.preprocessing.sample_dependence import SampleDependence
from lemdim.search.candidate_evaluator import CriterionSelection
from lemdim.search.grid_search import SearchResult


@dataclass(frozen=True)
class GoalResolution:
    """The outcome of a selection.

    Attributes
    ----------
    goal : str
        "shape", "detail", or the name of the primary criterion if that is not the geodesic one.
    selected : Hyperparameters
        The candidate that is embedded.
    selections : mapping of str to NestedSelection
        The selections to cross-validate: "chosen", "shape", "detail" and each secondary criterion.
    sharp, reasonable_range, at_range_end, drifts
        As on `Selection`.
    """

    goal: str
    selected: Hyperparameters
    selections: Mapping[str, NestedSelection]
    sharp: bool
    reasonable_range: tuple[int, int]
    at_range_end: bool
    drifts: bool


def resolve_goal(
    search: SearchResult, goal: GoalName, n_splits: int, dependence: SampleDependence | None
) -> GoalResolution:
    """Return the selection that `goal` asks for, and its repeats on `n_splits` outer splits."""
    primary_name = search.config.criterion.name
    selections = {"shape": search.selections[GeodesicCost.name], "detail": search.get_detail()}
    selections.update(search.selections)
    resolved_goal = primary_name
    if primary_name == GeodesicCost.name:
        resolved_goal = "shape" if goal == "shape" else "detail"
    chosen = selections[resolved_goal]
    del selections[primary_name]  # It is reported as "shape" or as "chosen".

    drifts = dependence is not None and dependence.drifts
    sharp, reasonable_range = _get_certainty(search, drifts)
    return GoalResolution(
        goal=resolved_goal,
        selected=chosen.candidate,
        selections={
            name: _nest_selection(selection, n_splits)
            for name, selection in ({"chosen": chosen} | selections).items()
        },
        sharp=sharp,
        reasonable_range=reasonable_range,
        at_range_end=_is_at_range_end(chosen, search),
        drifts=drifts,
    )


def _nest_selection(selection: CriterionSelection, n_splits: int) -> NestedSelection:
    by_split = selection.criterion.select_by_split(selection.table, selection.candidate, n_splits)
    return NestedSelection(selection.candidate, tuple(by_split))


def _get_certainty(search: SearchResult, drifts: bool) -> tuple[bool, tuple[int, int]]:
    """Return `sharp` and `reasonable_range`."""
    choice = search.primary_selection.choice
    bottom, top = choice.reasonable_range
    if drifts:  # A trajectory shows only the directions that it has had time to explore.
        return False, (bottom, max(top, search.dataset.signal.rank))
    if search.config.criterion.name != GeodesicCost.name or search.reconstruction is None:
        return choice.sharp, (bottom, top)
    reconstruction_dimension = search.reconstruction.candidate.n_components
    is_sharp = choice.sharp and reconstruction_dimension == choice.dimension
    return is_sharp, (bottom, max(top, reconstruction_dimension))


def _is_at_range_end(selection: CriterionSelection, search: SearchResult) -> bool:
    """Return whether the selected d is at an end of a range that the data allows to be wider."""
    dimension = selection.candidate.n_components
    limit = min(selection.criterion.reference.dimension_bounds.rank, search.dataset.max_components)
    is_at_top = limit > dimension == selection.table["n_components"].max()
    return bool(is_at_top or dimension == min(search.dimensions) > 1)
