"""The fitted model: out-of-sample extension, inverse transform, explanation and the model file."""
