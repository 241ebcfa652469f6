"""The NumPy back end, which starts at once and runs step by step."""
