"""The JAX back end. Its modules import JAX, so they are themselves imported only for a run that needs them."""
