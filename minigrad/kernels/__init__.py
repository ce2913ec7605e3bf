"""From array code to native code. Nothing here knows of tensors, derivatives or any particular formula.

`tracer` records what a function does, `fusion` groups that into loops, `loops` and `vectors` write them as LLVM IR,
and `runtime` compiles it. There are two ways through:

    one hot function, to the last bit   `kernel` decides when, `exact` traces it, `emitter` makes it a Python
                                        function, and `sharing` gives its large steps to threads
    a whole program, to rounding        `whole` adds sums, `products`, `contractions` and `elementary` functions;
                                        `rewriting` and `schedule` order them, `executable` makes tables of them, and
                                        `driver` runs those. `images` does that for one operation in eager mode.

`cuda` writes the same stages of a whole program as kernels for the GPU.
"""
