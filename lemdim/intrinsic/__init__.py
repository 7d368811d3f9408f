"""Intrinsic dimension: the six estimators of Osuna Barreto's thesis (2013), and a consensus."""

from lemdim.intrinsic.base import Reading as Reading
from lemdim.intrinsic.calibration import calibrate as calibrate
from lemdim.intrinsic.calibration import load_calibration as load_calibration
from lemdim.intrinsic.distance_estimators import farahmand as farahmand
from lemdim.intrinsic.distance_estimators import levina_bickel as levina_bickel
from lemdim.intrinsic.distance_estimators import sricharan as sricharan
from lemdim.intrinsic.ensemble import EnsembleEstimate as EnsembleEstimate
from lemdim.intrinsic.ensemble import run_estimators as run_estimators
from lemdim.intrinsic.feature_extraction import signature as signature
from lemdim.intrinsic.graph_estimators import degree_statistic as degree_statistic
from lemdim.intrinsic.graph_estimators import diameter_statistic as diameter_statistic
from lemdim.intrinsic.graph_estimators import mst_degree as mst_degree
from lemdim.intrinsic.graph_estimators import mst_diameter as mst_diameter
from lemdim.intrinsic.graph_estimators import reach as reach
from lemdim.intrinsic.graph_estimators import reach_statistic as reach_statistic
