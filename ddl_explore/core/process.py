"""For the programs that own their process: the command line and a job's worker."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Going through torch's objects while it loads, and again at exit, takes over a second."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
