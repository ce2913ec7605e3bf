"""The loop that every engine's step is timed in."""

import itertools
import json
import statistics
import time

BATCHES, WARM_UP = 16, 30


def timer(step, batches):
    """A function that takes so many steps, and gives the microseconds for one and the last result."""
    endless = itertools.cycle(batches)

    def take(steps):
        start = time.perf_counter()
        for x, y in itertools.islice(endless, steps):
            value = step(x, y).item()
        return (time.perf_counter() - start) / steps * 1e6, value

    return take


def report(take, seconds=0.5, steps_in_a_call=1):
    first = [take(1) for _ in range(WARM_UP)]
    steps = max(1, int(seconds / 15 * 1e6 / take(10)[0]))
    microseconds = statistics.median(take(steps)[0] for _ in range(15)) / steps_in_a_call
    slowest, start_up = max(each for each, _ in first), sum(each for each, _ in first[:3])
    print(json.dumps({"microseconds": microseconds, "loss": first[-1][1], "slowest": slowest, "start_up": start_up}))
