"""Choosing terms from the group moments."""
