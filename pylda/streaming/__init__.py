"""Data that comes in chunks, from an iterable of frames or from Dask, reduced to the same group moments."""

from pylda.streaming.sources import Parts, is_dask, open_source
from pylda.streaming.stream import Stream, summarise, summarise_again

__all__ = ["Parts", "Stream", "is_dask", "open_source", "summarise", "summarise_again"]
