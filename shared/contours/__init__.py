"""Occluding contours: from shadows to ordered chains of points, and from chains to objects."""
