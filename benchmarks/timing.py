"""A worker's side of a measurement: the loop that every engine is timed in, and the answering of requests."""

import itertools
import json
import os
import statistics
import sys
import time
import traceback
import warnings

FIRST_CALLS = 6  # every contender has compiled and captured by then, and rounding has not yet driven the losses apart
WARM_CALLS = 150  # eager minigrad compiles a kernel after about 110 calls
REPLIES = "BENCHMARK_REPLIES"  # names the pipe for answers, so that whatever a library prints cannot get among them


def timer(step, batches, synchronize=lambda: None, reads_every_loss=True):
    """A function that takes so many steps, and gives the microseconds for one and the last result."""
    endless = itertools.cycle(batches)

    def take(steps):
        start = time.perf_counter()
        for x, y in itertools.islice(endless, steps - 1):
            result = step(x, y)
            if reads_every_loss:
                result.item()
        value = step(*next(endless)).item()
        synchronize()
        return (time.perf_counter() - start) / steps * 1e6, value

    return take


def median_microseconds(action):
    times = []
    for _ in range(9):
        start = time.perf_counter()
        action()
        times.append((time.perf_counter() - start) * 1e6)
    return statistics.median(times)


def megabytes(field):
    """VmRSS is the memory that this process has now, and VmHWM the most that it has had. Only Linux tells."""
    try:
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) / 1024 for line in status if line.startswith(field))
    except OSError:
        return float("nan")


class Stopwatch:
    """A worker, whose methods are the requests. A subclass's `prepare` makes a timer and gives it to `warm_up`."""

    def warm_up(self, take, seconds, first_calls=FIRST_CALLS):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            times, losses = zip(*[take(1) for _ in range(first_calls)], strict=True)
        recent, end = [times[-1]], time.perf_counter() + seconds
        while len(recent) < WARM_CALLS and time.perf_counter() < end:
            recent.append(take(1)[0])
        self.take, self.estimate = take, statistics.median(recent[-9:])
        return {
            "estimate": self.estimate,
            "losses": losses,
            "slowest_seconds": max(times) / 1e6,
            "start_up_seconds": max(0, sum(times) - first_calls * self.estimate) / 1e6,
            "notices": [str(w.message).splitlines()[0] for w in caught if w.category.__name__ == "CompileWarning"],
        }

    def time(self, seconds, slices=1):
        """Microseconds for a call, in each of several slices of about so many seconds."""
        return [self.take(max(1, int(seconds * 1e6 / self.estimate)))[0] for _ in range(slices)]

    def serve(self):
        with os.fdopen(int(os.environ[REPLIES]), "w", buffering=1) as replies:
            os.set_inheritable(replies.fileno(), False)
            for line in sys.stdin:
                name, arguments = json.loads(line)
                try:
                    reply = {"answer": getattr(self, name)(**arguments)}
                except Exception as error:
                    reply = {"error": f"{type(error).__name__}: {error}", "details": traceback.format_exc()}
                print(json.dumps(reply), file=replies)
