"""The certain upper bound: the normalised relaxation, and the search for a tight one."""
