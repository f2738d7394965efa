"""A rig in software, faked at the pins and the camera so that the real drivers run above it."""
