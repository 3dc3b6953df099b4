"""Independent fits, on local processes or on a Dask cluster, with the same results."""

import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ddl_explore.core.device import limited_threads
from ddl_explore.core.errors import DDLError, InputError
from ddl_explore.core.progress import SILENT, Progress
from ddl_explore.core.settings import Compute
from ddl_explore.core.storage import replace_file

Result = dict[str, np.ndarray]
Work = Callable[[Any, Any, Progress], Result]
# torch's random state belongs to the process, so a worker's threads take turns.
_TURN = threading.Lock()


def _run(work: Work, shared: Any, item: Any, progress: Progress = SILENT) -> Result:
    with _TURN, limited_threads(1):
        return work(shared, item, progress)


def _same(value: Any) -> Any:
    return value


def _kept(folder: Path | None, key: str) -> Result | None:
    try:
        return safetensors.numpy.load_file(folder / f"{key}.safetensors") if folder else None
    except (FileNotFoundError, safetensors.SafetensorError):
        return None


@contextmanager
def started(
    work: Work, shared: Any, items: Mapping[str, Any], compute: Compute, keep: Path | None = None
) -> Iterator[Callable[[Progress], dict[str, Result]]]:
    """Start `work(shared, item, progress)` for each item. Yields a function that awaits them all.

    Each result is saved under its item's key in the folder `keep`, and is not worked out again.
    """
    results = {key: found for key in items if (found := _kept(keep, key)) is not None}
    left = {key: item for key, item in items.items() if key not in results}

    def finish(key: str, result: Result) -> None:
        results[key] = result
        if keep:
            replace_file(
                keep / f"{key}.safetensors",
                safetensors.numpy.save(
                    {name: np.array(values, order="C") for name, values in result.items()}
                ),
            )

    with ExitStack() as stack:
        futures = {}
        if left and compute.scheduler:
            futures = stack.enter_context(_on_cluster(work, shared, left, compute.scheduler))
        elif len(left) > 1 and (compute.workers or 1) > 1:
            futures = stack.enter_context(_on_processes(work, shared, left, compute.workers or 1))

        def wait(progress: Progress) -> dict[str, Result]:
            for key in [] if futures else left:
                share = Progress(
                    lambda update: progress((len(results) + update.fraction) / len(items))
                )
                finish(key, _run(work, shared, left[key], share))
            while futures:
                for key in [key for key, future in futures.items() if future.done()]:
                    finish(key, futures.pop(key).result())
                progress(len(results) / len(items))
                time.sleep(0.05)
            return results

        yield wait


@contextmanager
def _on_processes(
    work: Work, shared: Any, items: Mapping[str, Any], workers: int
) -> Iterator[dict[str, Any]]:
    import loky

    # An idle worker leaves after the timeout, so none outlives a parent that was killed.
    pool = loky.get_reusable_executor(workers, timeout=10, env={"OMP_NUM_THREADS": "1"})
    try:
        yield {key: pool.submit(_run, work, shared, item) for key, item in items.items()}
    except loky.BrokenProcessPool as error:
        raise DDLError(
            "A process stopped without a word, perhaps for lack of memory. Use fewer processes."
        ) from error
    except BaseException:
        pool.shutdown(wait=False, kill_workers=True)
        raise


@contextmanager
def _on_cluster(
    work: Work, shared: Any, items: Mapping[str, Any], address: str
) -> Iterator[dict[str, Any]]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "A cluster needs Dask. Install it with: pip install '.[cluster]'"
        ) from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
    with client, warnings.catch_warnings(action="ignore", category=UserWarning):
        # Sent as a task, not scattered, so that it outlives the worker that holds it.
        data = client.submit(_same, shared, pure=False)
        yield {
            key: client.submit(_run, work, data, item, pure=False) for key, item in items.items()
        }
