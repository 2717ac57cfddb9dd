"""Worker processes that never outlive their parent.

`parallel_map` is for many short items. Unlike joblib's default backend, it forks and uses the
parent as a worker, so the processes share one loaded model and fit a 512 MB board.
`create_worker_pool` is for training's long tasks.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from edge_ser.support.cores import count_usable_cores

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Result = TypeVar("Result")

# A fork starts immediately and shares memory, but only Linux's system libraries are fork-safe.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
MEMORY_INFO = Path("/proc/meminfo")
_MAX_JOBS = 8
_PROCESS_BYTES = 90_000_000
_SEND_INTERVAL_S = 0.1  # One message per short item would cancel much of the speed-up.
_POLL_INTERVAL_S = 0.005
_PARENT_POLL_INTERVAL_S = 0.5


def compute_max_jobs(bytes_per_job: float = 0) -> int:
    """Return the usable core count, limited to the processes that fit in half the free memory.

    Args:
        bytes_per_job: The memory that each process needs beyond the interpreter and the model.
    """
    jobs = min(count_usable_cores(), _MAX_JOBS)
    with suppress(OSError, IndexError):  # Only Linux reports it, and small boards run Linux.
        free_bytes = 1024 * int(MEMORY_INFO.read_text().partition("MemAvailable:")[2].split()[0])
        jobs = min(jobs, int(free_bytes / 2 / (_PROCESS_BYTES + bytes_per_job)))
    return max(1, jobs)


def parallel_map(
    function: Callable[[Item], Iterable[Result]], items: Sequence[Item], jobs: int
) -> Generator[Result, None, None]:
    """Yield the results of every item in order. Closing the generator kills the workers.

    Args:
        function: Returns the results of one item. It, the items and the results must be
            picklable. It may run twice for an item, since the parent repeats a dead worker's items.
        items: The inputs.
        jobs: The number of processes, including this one.
    """
    if (jobs := min(jobs, len(items))) <= 1:
        yield from (result for item in items for result in function(item))
        return
    context: Any = multiprocessing.get_context(START_METHOD)
    results: dict[int, list[Result]] = {}
    with ExitStack() as stack:
        counter, receivers = context.RawValue("q"), []
        for _ in range(jobs - 1):
            reader, writer = context.Pipe(duplex=False)
            worker = context.Process(target=_run_worker, args=(function, items, counter, writer))
            worker.daemon = True
            with writer, _ignore_interrupts():
                worker.start()
                stack.callback(worker.join)
                stack.callback(worker.kill)
            receivers.append(threading.Thread(target=_receive_results, args=(reader, results)))
        for receiver in receivers:  # After the last fork, since forking with threads is unsafe.
            receiver.daemon = True
            receiver.start()

        claims = _claim_indices(counter, len(items))
        for index, item in enumerate(items):
            while index not in results:
                if (claimed_index := next(claims, None)) is not None:
                    results[claimed_index] = list(function(items[claimed_index]))
                elif running := [receiver for receiver in receivers if receiver.is_alive()]:
                    running[0].join(_POLL_INTERVAL_S)
                elif index not in results:  # Its worker died, for example out of memory.
                    results[index] = list(function(item))
            yield from results.pop(index)


def _claim_indices(counter: Any, item_count: int) -> Iterator[int]:
    """Claim item indices from a shared counter.

    There is no lock, since a killed process could hold it. A race repeats an index but skips none.
    """
    while (index := counter.value) < item_count:
        counter.value = index + 1
        yield index


def _run_worker(
    function: Callable[[Item], Iterable[Result]], items: Sequence[Item], counter: Any, writer: Any
) -> None:
    bind_to_parent()
    results, next_send_s = {}, 0.0
    with suppress(Exception):  # The parent repeats the unsent items, and raises the error itself.
        for index in _claim_indices(counter, len(items)):
            results[index] = list(function(items[index]))
            if time.monotonic() > next_send_s:
                writer.send(results)
                results, next_send_s = {}, time.monotonic() + _SEND_INTERVAL_S
        writer.send(results)


def _receive_results(reader: Any, results: dict[int, list[Result]]) -> None:
    with reader, suppress(EOFError, OSError):
        while True:
            results.update(reader.recv())


def create_worker_pool(workers: int, initializer: Callable[[], object] | None = None) -> "Executor":
    """Return a pool of processes that ignore Ctrl-C and exit when this process does.

    They are spawned, since the training backends' threads don't survive a fork.

    Args:
        workers: The number of processes.
        initializer: Runs once in each process, and must be picklable.
    """
    from concurrent.futures import ProcessPoolExecutor

    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(workers, context, _initialize_pool_worker, (initializer,))


def _initialize_pool_worker(initializer: Callable[[], object] | None) -> None:
    bind_to_parent()
    if initializer:
        initializer()


def bind_to_parent() -> None:
    """In a worker: ignore Ctrl-C, and exit when the parent does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Windows, this is not inherited.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if not (parent := multiprocessing.parent_process()):
        return
    if parent.sentinel is not None:
        parent.join()
    else:  # joblib's workers have no sentinel.
        while os.getppid() == parent.pid:
            time.sleep(_PARENT_POLL_INTERVAL_S)
    os._exit(1)


@contextmanager
def _ignore_interrupts() -> Iterator[None]:
    """Ignore SIGINT in the block, so that a child started in it inherits that disposition."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        yield
