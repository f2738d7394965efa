"""Answers for other systems: JSON Lines, CSV, MQTT and Prometheus."""
