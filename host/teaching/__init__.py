"""Teaching by showing: the captured samples, the lesson, and the models that it puts to work."""
