"""The rig's side of the link: its log of results, and the server that hosts pull from."""
