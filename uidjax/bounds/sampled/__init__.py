"""The sampled interval: simulated plays for its lower end, and sampled trees for its upper end."""
