"""Turns the time that is left into budgets of work. Only `deadline` reads the clock."""
