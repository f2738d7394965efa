"""From pixels to millimetres on the table: a rig's calibration, and how it is made."""
