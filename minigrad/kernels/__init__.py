"""From array code to native code. Nothing here knows of tensors, derivatives or any particular formula.

`tracer` records what a function does, `fusion` groups that into loops, `loops` and `vectors` write them as LLVM IR,
and `runtime` compiles it. There are two ways through:

    one hot function, to the last bit   `kernel` decides when, and `emitter` makes it a Python function
    a whole program, to rounding        `whole` adds sums, `products` and `elementary` functions; `schedule` orders
                                        them, `executable` makes tables of them, and `driver` runs those

`cuda` writes the same stages of a whole program as kernels for the GPU.
"""
