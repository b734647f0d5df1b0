"""The classification rules, a folder or a file for each."""
