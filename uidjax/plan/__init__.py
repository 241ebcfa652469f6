"""Plans: what to compute, worked out from names and sizes alone. Nothing here imports JAX or reads a table."""
