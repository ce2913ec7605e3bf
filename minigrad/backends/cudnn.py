"""NVIDIA's cuDNN, which minigrad does not use. As in PyTorch without it, its switches can be set and govern nothing."""

enabled, deterministic, benchmark = True, False, False


def is_available() -> bool:
    return False
