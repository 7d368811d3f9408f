from . import criteria as criteria
from . import datasets as datasets
from . import intrinsic as intrinsic
from . import report as report
from .api.estimation import Estimate as Estimate
from .api.estimation import estimate_dimension as estimate_dimension
from .api.functions import embed as embed
from .api.functions import embedding_geodesics as embedding_geodesics
from .api.functions import feature_geodesics as feature_geodesics
from .api.functions import log_euclidean_distance as log_euclidean_distance
from .api.functions import neighbor_graph as neighbor_graph
from .api.local_estimation import estimate_local_dimensions as estimate_local_dimensions
from .api.method_comparison import MethodComparison as MethodComparison
from .api.method_comparison import compare_methods as compare_methods
from .api.results import Selection as Selection
from .api.selection import select_dimension as select_dimension
from .api.selector import DimensionSelector as DimensionSelector
from .api.selector import load as load
from .core.exceptions import InputError as InputError
from .core.hyperparameters import Hyperparameters as Hyperparameters
from .criteria import Criterion as Criterion
from .criteria import DimensionChoice as DimensionChoice
from .evaluation.results import AccuracyResult as AccuracyResult
from .evaluation.results import ScoreSummary as ScoreSummary
from .model.explanation import PCABaseline as PCABaseline
from .preprocessing.dataset import SampleDiagnostics as SampleDiagnostics

__version__: str
