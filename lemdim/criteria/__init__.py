"""Criteria, which give each embedding a cost and select a dimension from the costs."""

from lemdim.criteria.base import Criterion
from lemdim.criteria.geodesic import GeodesicCost
from lemdim.criteria.per_feature import PerFeature
from lemdim.criteria.residual_variance import ResidualVariance
from lemdim.criteria.selection_rules import CostCurve, DimensionBounds, DimensionChoice

# The built-in criteria that need no labels, by the value of the `criterion` parameter.
CRITERIA = {criterion.name: criterion for criterion in (GeodesicCost, PerFeature, ResidualVariance)}

__all__ = [
    "CRITERIA",
    "CostCurve",
    "Criterion",
    "DimensionBounds",
    "DimensionChoice",
    "GeodesicCost",
    "PerFeature",
    "ResidualVariance",
]
