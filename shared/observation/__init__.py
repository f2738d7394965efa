"""The observation, its channels, and how a stack becomes one."""
