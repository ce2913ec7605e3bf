"""Devices, dtypes, random numbers, and the array vocabulary on NumPy and CuPy. Nothing here knows of gradients."""
