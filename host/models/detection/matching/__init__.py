"""Matching contour fragments and outlines to edges."""
