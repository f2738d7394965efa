"""How work runs: compiled kernels, scratch memory, thread pools and child processes."""
