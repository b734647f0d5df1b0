"""The caller's vectors and frames, from any library, as numbers and factors."""
