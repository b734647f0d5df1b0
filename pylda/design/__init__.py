"""Formula and frame in, design matrix out; and the blueprint that repeats this on new rows."""

from pylda.design.factors import factorize, label

__all__ = ["factorize", "label"]
