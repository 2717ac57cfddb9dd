"""A grid of independent jobs that run in parallel, with each result stored as it finishes."""

import hashlib
import logging
import math
import shutil
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import joblib
import msgspec

from edge_ser.errors import EdgeSerError
from edge_ser.support.atomic_write import write_atomically
from edge_ser.support.parallel import bind_to_parent
from edge_ser.support.text import escape_unprintable

log = logging.getLogger(__name__)

_CONNECT_TIMEOUT_S = 10

# A job's name, with its result as JSON, its error message, or None if the deadline had passed.
Outcome = tuple[str, bytes | str | None]


@dataclass(frozen=True)
class Job:
    """One cell of a grid. Its settings and its result must be serializable as JSON."""

    name: str  # Unique in its grid. Slashes create directories.
    settings: Any  # Everything that determines the result, but no machine-specific paths.
    function: Callable[[Path], Any]  # Picklable. Its directory persists across interruptions.

    @cached_property
    def key(self) -> str:
        """The name and a hash of the settings, so that other settings never overwrite a result."""
        digest = hashlib.sha256(msgspec.json.encode(self.settings, order="sorted")).hexdigest()
        return f"{self.name}.{digest[:10]}"


def omit_defaults(settings: Any) -> Any:
    """Return a dataclass's non-default fields recursively, so that a new field changes no key."""
    if not is_dataclass(settings):
        return settings
    values = ((field, getattr(settings, field.name)) for field in fields(settings))
    return {field.name: omit_defaults(value) for field, value in values if value != field.default}


class UnfinishedError(EdgeSerError):
    """Some jobs failed, or the deadline passed. The other jobs' results are stored."""


@dataclass(frozen=True)
class Grid:
    """Runs jobs locally or on a Dask cluster, and stores their results."""

    results_directory: Path  # One JSON file per finished job.
    work_directory: Path  # One subdirectory per running job.
    worker_count: int = 1
    scheduler: str | None = None  # The address of a Dask cluster, to use instead of this machine.
    deadline: float = math.inf  # As `time.time()`; no job starts after it.

    def run(self, jobs: Sequence[Job]) -> dict[str, Any]:
        """Run the unfinished jobs in order, and return every job's result by name.

        Raises:
            UnfinishedError: A job failed, or the deadline passed.
        """
        pending = {job.name: job for job in jobs if not self.is_finished(job)}
        if len({job.name for job in jobs}) < len(jobs):
            raise EdgeSerError("two jobs of the grid have the same name")
        if changed_count := sum(map(self._has_stale_result, pending.values())):
            log.info("%d jobs have changed settings, and run again", changed_count)
        finished_count, failures = len(jobs) - len(pending), []
        with closing(self._run_jobs(list(pending.values()))) as outcomes:
            for name, outcome in outcomes:
                if isinstance(outcome, bytes):
                    self._save_result(pending[name], outcome)
                    finished_count += 1
                    progress = escape_unprintable(name), finished_count, len(jobs)
                    log.info("finished %s (%d of %d)", *progress)
                elif outcome:
                    failures.append(f"{name}: {outcome}")
                    log.warning("failed %s", escape_unprintable(failures[-1]))
        if finished_count < len(jobs):
            cause = failures[0] if failures else "the --hours deadline has passed"
            raise UnfinishedError(
                f"{len(jobs) - finished_count} of {len(jobs)} jobs are unfinished ({cause}); "
                "run the same command to resume"
            )
        return self.load_results(jobs)

    def is_finished(self, job: Job) -> bool:
        """Return whether the job's result is stored."""
        return self._get_result_path(job).exists()

    def load_results(self, jobs: Sequence[Job]) -> dict[str, Any]:
        """Return the stored results by name, without running any job."""
        return {job.name: self._load_result(job) for job in jobs if self.is_finished(job)}

    def _get_result_path(self, job: Job) -> Path:
        return self.results_directory / f"{job.key}.json"

    def _has_stale_result(self, job: Job) -> bool:
        path = self.results_directory / job.name
        return any(path.parent.glob(f"{path.name}.{'?' * 10}.json"))

    def _load_result(self, job: Job) -> Any:
        path = self._get_result_path(job)
        try:
            return msgspec.json.decode(path.read_bytes())
        except msgspec.DecodeError:
            raise EdgeSerError(f"{path}: damaged; delete it to run its job again") from None

    def _save_result(self, job: Job, result: bytes) -> None:
        path = self._get_result_path(job)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, result + b"\n")
        shutil.rmtree(self.work_directory / job.key, ignore_errors=True)

    def _run_jobs(self, jobs: list[Job]) -> Generator[Outcome, None, None]:
        if not jobs:
            return
        directory = self.work_directory.resolve()
        tasks = [partial(_run_job, job, directory / job.key, self.deadline) for job in jobs]
        try:
            yield from self._run_on_cluster(tasks) if self.scheduler else self._run_locally(tasks)
        except BrokenExecutor:
            raise UnfinishedError(
                "a worker was killed, probably for lack of memory; resume with fewer --jobs"
            ) from None

    def _run_locally(self, tasks: Sequence[Callable[[], Outcome]]) -> Iterator[Outcome]:
        with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=bind_to_parent):
            run = joblib.Parallel(self.worker_count, return_as="generator_unordered", batch_size=1)
        return run(joblib.delayed(task)() for task in tasks)

    def _run_on_cluster(self, tasks: Sequence[Callable[[], Outcome]]) -> Iterator[Outcome]:
        from distributed import Client

        try:
            client = Client(self.scheduler, timeout=_CONNECT_TIMEOUT_S)
        except (OSError, ValueError):
            raise EdgeSerError(f"--scheduler: no Dask scheduler at {self.scheduler}") from None
        with client:
            # Keras has one seed and one dtype policy per process.
            if set(client.nthreads().values()) != {1}:
                raise EdgeSerError("--scheduler: start workers first, each with --nthreads 1")
            futures = map(client.get_executor(pure=False).submit, tasks)
            yield from (future.result() for future in as_completed(futures))


def _run_job(job: Job, directory: Path, deadline: float) -> Outcome:
    if time.time() > deadline:
        return job.name, None
    try:
        directory.mkdir(parents=True, exist_ok=True)
        return job.name, msgspec.json.encode(job.function(directory))
    except ImportError:  # A missing extra would fail every other job too.
        raise
    except Exception as error:  # One failed job must not abort the others.
        if not isinstance(error, EdgeSerError | OSError):
            log.exception("unexpected error in %s", escape_unprintable(job.name))
        return job.name, str(error) or repr(error)
