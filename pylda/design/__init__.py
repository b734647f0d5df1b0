"""Formula and frame in, design matrix out; and the blueprint that repeats this on new rows."""

from pylda.design.blueprint import Blueprint, Term, numeric_matrix
from pylda.design.factors import factorize, label
from pylda.design.reader import caller_variables
from pylda.design.sample import Sample, prepare

__all__ = ["Blueprint", "Sample", "Term", "caller_variables", "factorize", "label", "numeric_matrix", "prepare"]
