"""Chooses and fires LEDs, through a counter and a decoder or directly."""
