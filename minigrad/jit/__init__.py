"""`compile`: run a function eagerly while watching it, and replay that as native code for as long as it is right.

`recording` notes the array work, and `reach` the names that the code uses. `snapshot` follows those names to all that
the function can read, and writes the guards. `lowering` makes a program for `kernels` (`gpu_lowering` one for the
GPU), `replay` the Python function that runs it, and `compiled` decides when.
"""

from minigrad.jit.compiled import CompileWarning, compile
from minigrad.missing import module_getattr

__all__ = ["CompileWarning", "compile"]
__getattr__ = module_getattr(__name__)
