"""Apple's GPUs, which minigrad does not run on."""


def is_available() -> bool:
    return False


is_built = is_available
