"""Takes one frame for each flash, and makes stacks of them."""
