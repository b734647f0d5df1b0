"""Data that comes in chunks, from an iterable of frames or from Dask, and the one entry from any data to its rows."""

from pylda.chunks.opening import Batches, open_rows
from pylda.chunks.sources import open_source
from pylda.data.rows import Parts
from pylda.inputs.frames import is_dask

__all__ = ["Batches", "Parts", "is_dask", "open_rows", "open_source"]
