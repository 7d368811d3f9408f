"""Preprocessing: from the user's table to the training set that is embedded."""
