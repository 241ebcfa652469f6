"""The sampled interval: confidence sequences, and the sampled trees that give its upper end."""
