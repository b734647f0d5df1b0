"""The vote of the k nearest rows."""
