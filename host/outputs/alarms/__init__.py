"""Alarms: what is wrong with a rig, raised and cleared once each."""
