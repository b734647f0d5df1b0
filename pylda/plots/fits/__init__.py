"""Pictures of fits and rules."""
