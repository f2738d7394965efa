"""Answers and observations on disk."""
