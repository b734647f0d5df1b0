"""R's formula language: its syntax, its terms, and the functions that it can call."""
