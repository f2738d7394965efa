"""What the rig and the host must agree on: stacks, contours, features and the wire format."""
