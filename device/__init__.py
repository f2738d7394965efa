"""The program on the rig: LEDs, capture, the simulated rig, the spool and the server."""
