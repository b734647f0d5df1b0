"""Data that comes in chunks, from an iterable of frames or from Dask, and the one entry from any data to its rows."""

# ruff: noqa: F401
from pylda.chunks.opening import Batches, map_design, open_rows
from pylda.chunks.sources import open_source
from pylda.data.rows import Parts
from pylda.inputs.frames import is_dask
