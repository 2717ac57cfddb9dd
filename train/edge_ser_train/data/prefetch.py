"""Batches prepared by worker processes, while this one trains."""

import functools
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future

from edge_ser.support.parallel import create_worker_pool
from edge_ser_train.data.batches import Batch, BatchSource
from edge_ser_train.training.memory import disable_heap_trimming

_batches: BatchSource


def prefetch_batches(batches: BatchSource, steps: range, workers: int) -> Iterator[Batch]:
    """Yield each step's batch in order. With no workers, they are made in this process."""
    if not workers:
        yield from map(batches, steps)
        return
    with create_worker_pool(workers, functools.partial(_start_worker, batches)) as pool:
        pending: deque[Future[Batch]] = deque()
        for step in steps:
            pending.append(pool.submit(_make_batch, step))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _start_worker(batches: BatchSource) -> None:
    global _batches
    _batches = batches
    disable_heap_trimming()


def _make_batch(step: int) -> Batch:
    return _batches(step)
