"""Rules that need no sample."""
