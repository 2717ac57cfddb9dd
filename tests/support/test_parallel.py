"""Parallel results equal serial ones, and no worker outlives its parent."""

import functools
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from edge_ser.audio import EXAMPLE
from edge_ser.commands.cli import main
from edge_ser.data import Clip
from edge_ser.evaluation.evaluator import evaluate, load_noise_sources
from edge_ser.support import parallel


@pytest.fixture(params=["fork", "spawn"])
def start_method(request, monkeypatch):
    """Linux's, and that of macOS and Windows."""
    monkeypatch.setattr(parallel, "START_METHOD", request.param)


def dispatch_by_process(marker_path, in_worker, item):
    """In a worker, call `in_worker`. In the parent, wait until a worker has claimed an item."""
    if multiprocessing.parent_process():
        marker_path.touch()
        return in_worker(item)
    deadline_s = time.monotonic() + 60
    while not marker_path.exists():
        assert time.monotonic() < deadline_s, "no worker claimed an item within 60 s"
        time.sleep(0.01)
    return [item]


def predict_and_negate(recognizer, item):
    return [-item] if recognizer.predict_file(EXAMPLE).scores else []


def kill_self(_):
    os.kill(os.getpid(), signal.SIGKILL)


def test_parallel_map_uses_worker(start_method, recognizer, tmp_path):
    function = functools.partial(
        dispatch_by_process,
        tmp_path / "marker_path",
        functools.partial(predict_and_negate, recognizer),
    )
    results = list(parallel.parallel_map(function, range(1, 20), jobs=2))
    assert list(map(abs, results)) == list(range(1, 20))
    assert min(results) < 0
    assert not multiprocessing.active_children()


def test_parallel_map_repeats_items_of_killed_worker(tmp_path):
    function = functools.partial(dispatch_by_process, tmp_path / "marker_path", kill_self)
    assert list(parallel.parallel_map(function, range(20), jobs=3)) == list(range(20))


@pytest.mark.parametrize("options", [["--json"], ["--csv", "--segments"]])
def test_predict_output_independent_of_jobs(start_method, capfd, tmp_path, options):
    (bad := tmp_path / "bad.wav").write_text("no audio")
    files = [str(file) for file in [EXAMPLE, bad, EXAMPLE.with_name("missing.wav")] * 40]
    outputs = []
    for jobs in "1", "3":
        assert main(["predict", *files, *options, "--jobs", jobs]) == 1
        outputs.append(capfd.readouterr())
    assert outputs[0] == outputs[1]
    assert len(outputs[0].err.splitlines()) == 80


def test_evaluate_outcomes_independent_of_jobs(start_method, recognizer, tmp_path):
    clips = [Clip(path, "neutral", "mine") for path in [EXAMPLE, tmp_path / "gone", EXAMPLE] * 8]
    errors = []
    serial, concurrent = (
        evaluate(
            recognizer, clips, load_noise_sources(None), [5], on_error=errors.append, jobs=jobs
        )
        for jobs in (1, 2)
    )
    assert len(errors) == 2 * 8
    for one, other in zip(serial, concurrent, strict=True):
        assert (one.clips, one.reported_labels) == (other.clips, other.reported_labels)
        np.testing.assert_array_equal(one.scores, other.scores)
        assert other.latencies_ms.all()


@pytest.mark.parametrize(
    ("stop", "status"),
    [
        (lambda process: os.killpg(process.pid, signal.SIGINT), 130),
        (lambda process: process.stdout.close(), 1),
        (lambda process: process.kill(), -signal.SIGKILL),
    ],
    ids=["Ctrl-C", "closed pipe", "killed"],
)
def test_predict_leaves_no_process(stop, status):
    command = sys.executable, "-m", "edge_ser", "predict", "--json", "--jobs", "2"
    with subprocess.Popen(
        [*command, *[EXAMPLE.name] * 5000],
        cwd=EXAMPLE.parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it.
    ) as process:
        assert process.stdout.readline()
        stop(process)
        assert process.stderr.read() == b""  # It ends only once the worker has ended too.
    assert process.returncode == status


def test_predict_single_file_skips_multiprocessing():
    script = "import sys; sys.modules['multiprocessing'] = None; import edge_ser.__main__"
    process = subprocess.run(
        [sys.executable, "-c", script, "predict", EXAMPLE], capture_output=True
    )
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("free_mb", "bytes_per_job", "jobs"), [(4000, 0, 4), (380, 0, 2), (50, 0, 1), (4000, 1e9, 1)]
)
def test_compute_max_jobs_limited_by_memory(monkeypatch, tmp_path, free_mb, bytes_per_job, jobs):
    (info := tmp_path / "meminfo").write_text(f"MemFree: 1 kB\nMemAvailable: {free_mb}000 kB\n")
    monkeypatch.setattr(parallel, "MEMORY_INFO", info)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4))
    assert parallel.compute_max_jobs(bytes_per_job) == jobs
