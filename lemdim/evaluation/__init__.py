"""Cross-validated scores of linear models that predict a target from an embedding."""
