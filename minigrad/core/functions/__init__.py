"""PyTorch's functions: each checks its arguments, settles the dtype, and applies operations. No derivative is here."""
