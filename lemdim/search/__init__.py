"""The grid search over `n_neighbors`, `reg` and `n_components`."""
