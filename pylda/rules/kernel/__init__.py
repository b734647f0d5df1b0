"""The rule of kernel density estimates."""
