"""The stages of a whole program, on the GPU.

`tracing` says what is native there, `statements` and `source` write CUDA C, and `launches` groups the stages into
kernels and has CuPy compile them. `eager` launches those of one hot function, and `graph` replays a whole step.
"""
