"""The service: triggers, the run loop, commands and health."""
