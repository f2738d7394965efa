"""Teaching by showing: the captured samples, training runs, and the models that they put to work."""
