"""Error rates under known densities."""
