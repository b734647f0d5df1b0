"""Regularised discriminant analysis: the model, Friedman's estimates, and the search that tunes them."""
