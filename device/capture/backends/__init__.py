"""One module for each camera library."""
