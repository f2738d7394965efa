"""Bag-of-words classification, with occluding contours as filter and as words."""
