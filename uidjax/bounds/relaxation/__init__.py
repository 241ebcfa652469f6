"""The certain upper bound of the method `auto`: the normalised relaxation."""
