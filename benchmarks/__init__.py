"""minigrad against PyTorch, on the same programs, in separate processes that take turns."""
