"""Flexible discriminant analysis: rda's log densities, blended with regressions of the groups on the columns' ranks."""
