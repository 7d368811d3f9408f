"""The public functions and classes, and their results."""
