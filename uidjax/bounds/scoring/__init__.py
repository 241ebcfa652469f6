"""The strategy that goes with a relaxation, and what it is certain to earn."""
