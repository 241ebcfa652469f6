"""The one executor. It runs any plan, and knows nothing of how the plan was chosen."""
