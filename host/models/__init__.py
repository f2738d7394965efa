"""The `Model` protocol, its file, and the classifier and detector."""
