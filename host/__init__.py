"""The program beside the user: it follows rigs, and trains and runs models."""
