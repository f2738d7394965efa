"""From a freshly soldered rig to good contours: checking it, and working out its wiring."""
