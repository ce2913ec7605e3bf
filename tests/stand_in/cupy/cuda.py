"""The stand-in's device: its counts, its memory, its streams and its graphs."""

import collections
import ctypes
import os
import types

SURFACE = {
    "cuda.Stream": ["null", "non_blocking"], "cuda.MemoryPointer.copy_from_host_async": ["mem", "size"],
    "cuda.runtime.getDeviceProperties": ["device"],
    **{f"cuda.{name}": [] for name in ["Stream.begin_capture", "Stream.end_capture", "Stream.__enter__", "Graph.launch", "get_current_stream", "MemoryPointer.ptr", "MemoryPointer.__add__", "MemoryPool.used_bytes", "MemoryPool.total_bytes", "MemoryPool.free_all_blocks", "runtime.getDeviceCount", "runtime.getDevice", "runtime.deviceSynchronize", "runtime.memGetInfo"]},
}  # fmt: skip
counts = collections.Counter()


def asked(what, times=1):
    """Count something that the device is asked to do now."""
    if times and any(stream.captured is not None for stream in _streams):
        raise RuntimeError(f"only generated kernels and cuBLAS's C interface may be captured, not CuPy's {what}")
    counts[what] += int(times)


def enqueue(work, stream=None):
    """Run a kernel or a product, or add it to the graph that its stream is capturing."""
    current = get_current_stream()
    if current.captured is not None and stream in (None, current.ptr):
        current.captured.append(work)
        return
    if stream not in (None, current.ptr):
        raise RuntimeError("work was put on another stream than the current one")
    asked("launches")
    work()


class Graph:
    def __init__(self, nodes):
        self.nodes = nodes

    def launch(self):
        asked("graphs"), asked("launches", len(self.nodes))
        for work in self.nodes:
            work()


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.ptr, self.captured = 0 if null else id(self), None

    def __enter__(self):
        _streams.append(self)
        return self

    def __exit__(self, *exception):
        _streams.pop()

    def begin_capture(self):
        if not self.ptr:
            raise RuntimeError("cannot capture on the default stream")
        self.captured = []

    def end_capture(self):
        graph, self.captured = Graph(self.captured), None
        return graph


_streams = [Stream(null=True)]


def get_current_stream():
    return _streams[-1]


class MemoryPointer:
    def __init__(self, owner, ptr):
        self.owner, self.ptr = owner, ptr

    def __add__(self, offset):
        return MemoryPointer(self.owner, self.ptr + offset)

    def copy_from_host_async(self, mem, size):
        asked("uploads"), asked("waits", size > 64 << 10)  # the driver stages only so much pageable memory
        ctypes.memmove(self.ptr, mem, size)


class MemoryPool:
    used = total = 0

    def add(self, size):
        self.used += size
        self.total = max(self.total, self.used)

    def used_bytes(self):
        return self.used

    def total_bytes(self):
        return self.total

    def free_all_blocks(self):
        self.total = self.used


POOL = MemoryPool()


def get_default_memory_pool():
    return POOL


def _device_count():
    if not os.environ.get("STAND_IN_GPU"):
        raise RuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return 1


runtime = types.SimpleNamespace(
    getDeviceCount=_device_count,
    getDevice=lambda: 0,
    getDeviceProperties=lambda device: {"name": b"a stand-in"},
    deviceSynchronize=lambda: asked("waits"),
    memGetInfo=lambda: ((1 << 33) - POOL.total, 1 << 33),
)
