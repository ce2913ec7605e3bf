"""Array functions that run often become native code, which gives the same numbers. Nothing here knows of tensors.

`kernel` decides when, `tracer` records what the function does, `fusion` groups that into loops, `emitter` writes
LLVM IR for it, and `runtime` makes the IR a Python function.
"""
