"""What a call costs. Tracing memory slows a call down, so the two are measured apart."""

import time
import tracemalloc
from collections.abc import Callable


def seconds(call: Callable, *arguments) -> float:
    """CPU time."""
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def megabytes(call: Callable, *arguments) -> float:
    """The peak of what Python and numpy allocate."""
    tracemalloc.start()
    call(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
