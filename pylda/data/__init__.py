"""Formula and frame in, sample out; and the blueprint that repeats this on new rows."""

# ruff: noqa: F401
from pylda.data.blueprint import Blueprint, Term, numeric_matrix
from pylda.data.rows import Groups, Origin, RowLabels, Rows
from pylda.data.sample import Sample
from pylda.data.scope import caller_globals
from pylda.inputs.factors import Factor, factorize
from pylda.inputs.labels import label
from pylda.inputs.types import (
    ChunksLike,
    ColumnLike,
    DataLike,
    FrameLike,
    Label,
    MatrixLike,
    NaAction,
    NewData,
    Subset,
    VectorLike,
    Weighting,
)
