"""Upgrades that a host sends: the service receives one, and root installs it."""
