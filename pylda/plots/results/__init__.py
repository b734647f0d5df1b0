"""Pictures of tables, tests and validations."""
