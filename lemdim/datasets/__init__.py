"""Built-in datasets, and manifolds of known intrinsic dimension."""

from lemdim.datasets.builtin import NAMES as NAMES
from lemdim.datasets.builtin import ExampleDataset as ExampleDataset
from lemdim.datasets.builtin import load as load
from lemdim.datasets.manifolds import MANIFOLDS as MANIFOLDS
from lemdim.datasets.manifolds import (
    append_nested_sines_and_squares as append_nested_sines_and_squares,
)
from lemdim.datasets.manifolds import append_powers as append_powers
from lemdim.datasets.manifolds import append_sines_and_squares as append_sines_and_squares
from lemdim.datasets.manifolds import make_manifold as make_manifold
