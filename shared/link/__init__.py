"""What a rig and a host exchange: messages, keys and endpoints."""
