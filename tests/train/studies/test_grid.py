import dataclasses
import functools
import os
import signal
import subprocess
import sys
import time

import pytest
from distributed import LocalCluster

from edge_ser.errors import EdgeSerError
from edge_ser_train.studies.grid import Grid, Job, UnfinishedError


@pytest.fixture
def grid(tmp_path):
    return Grid(tmp_path / "cells", tmp_path / "work")


def test_run_repeats_only_changed_jobs(grid):
    started = []

    def create_jobs(*numbers):
        def compute_square(number, _):
            started.append(number)
            return number**2

        return [
            Job(f"a/{i}", {"n": n}, functools.partial(compute_square, n))
            for i, n in enumerate(numbers)
        ]

    assert grid.run(create_jobs(2, 3)) == {"a/0": 4, "a/1": 9}
    assert grid.run(create_jobs(2, 5)) == {"a/0": 4, "a/1": 25}
    assert grid.run(create_jobs(2, 3)) == {"a/0": 4, "a/1": 9}
    assert started == [2, 3, 5]


def test_run_continues_after_failed_job(grid):
    jobs = [Job("bad", 0, lambda directory: (directory / "gone").read_text()), Job("good", 0, str)]
    with pytest.raises(UnfinishedError, match=r"1 of 2 .*bad: .*gone"):
        grid.run(jobs)
    assert list(grid.load_results(jobs)) == ["good"]


def exit_worker(_):
    os._exit(1)


def test_run_reports_killed_worker(grid):
    with pytest.raises(UnfinishedError, match="fewer --jobs"):
        dataclasses.replace(grid, worker_count=2).run([Job("dies", 0, exit_worker)])


def test_run_starts_no_job_after_deadline(grid):
    with pytest.raises(UnfinishedError, match="deadline has passed"):
        dataclasses.replace(grid, deadline=0).run([Job("late", 0, str)])


def test_run_reports_damaged_result(grid):
    grid.run([Job("job", 0, str)])
    next(grid.results_directory.iterdir()).write_text("<<<<<<< HEAD")
    with pytest.raises(EdgeSerError, match=r"job\..*damaged"):
        grid.run([Job("job", 0, str)])


SCRIPT = """
import os, pathlib, sys, time
from edge_ser_train.studies.grid import Job
from edge_ser_train.studies.grid import Grid

def hang(directory):
    (directory / "checkpoint").write_text("half done")
    time.sleep(600)

def finish(_):
    return "first"

if __name__ == "__main__":
    root = pathlib.Path(sys.argv[0]).parent
    jobs = [Job("quick", 0, finish), Job("slow", 0, hang)]
    Grid(root / "cells", root / "work", worker_count=2).run(jobs)
"""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_run_resumes_after_kill(grid, tmp_path, stop):
    jobs = [
        Job("quick", 0, lambda _: "second"),
        Job("slow", 0, lambda directory: (directory / "checkpoint").read_text()),
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    (script := tmp_path / "script.py").write_text(SCRIPT)
    process = subprocess.Popen(
        [sys.executable, script],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it.
        **pipes,
    )
    deadline_s = time.monotonic() + 120
    while not (grid.is_finished(jobs[0]) and any(tmp_path.glob("work/slow*/checkpoint"))):
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline_s, "the jobs did not start within 120 s"
        time.sleep(0.05)
    process.send_signal(stop)
    process.communicate(timeout=120)  # The pipe closes once the last worker is gone.
    assert grid.run(jobs) == {"quick": "first", "slow": "half done"}
    assert not any(tmp_path.glob("work/slow*"))


def test_run_on_dask_cluster(grid):
    jobs = [Job(str(n), n, lambda _, n=n: [n, os.getpid()]) for n in range(6)]
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        results = dataclasses.replace(grid, scheduler=cluster.scheduler_address).run(jobs)
    numbers, process_ids = zip(*results.values(), strict=True)
    assert numbers == (0, 1, 2, 3, 4, 5)
    assert os.getpid() not in process_ids
    assert grid.load_results(jobs) == results
