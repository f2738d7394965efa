"""The host's side of the link: its rigs, their results, and commands to them."""
