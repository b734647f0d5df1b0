"""A fit as one SQL query, in what SQLite, DuckDB and PostgreSQL have in common."""
