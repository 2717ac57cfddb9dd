"""Threads and forks."""

import multiprocessing
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edge_ser import EdgeSerError, Recognizer
from edge_ser.inference.interpreter import count_usable_threads

from .helpers import stream_chunks

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
# Python warns of any fork in a process that has threads, which is the case under test.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


@pytest.fixture(scope="module")
def threaded():
    return Recognizer(threads=4)


def test_predict_independent_of_threads(recognizer, threaded, speech):
    assert threaded.model.threads == count_usable_threads()
    for samples in speech, speech[:20_000]:
        assert threaded.predict(samples, 16_000) == recognizer.predict(samples, 16_000)


def test_threads_idle_between_calls(threaded, speech):
    used_s = []
    for _ in range(5):  # The minimum, since other tests may have left busy threads.
        threaded.predict(speech, 16_000)
        before_s = time.process_time()
        time.sleep(0.1)
        used_s.append(time.process_time() - before_s)
    assert min(used_s) < 0.01


def test_pickled_recognizer_has_one_thread(threaded):
    assert pickle.loads(pickle.dumps(threaded)).model.threads == 1


def run_in_fork(is_correct):
    """Return the exit code of a forked child: 0 if `is_correct()`, and None if it hangs."""
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not is_correct()), daemon=True
    )
    child.start()
    child.join(30)
    exit_code = child.exitcode
    child.kill()
    return exit_code


@linux_only
def test_fork_with_idle_thread_pool(threaded, speech):
    expected = threaded.predict(speech, 16_000)
    assert run_in_fork(lambda: threaded.predict(speech, 16_000) == expected) == 0


@linux_only
@pytest.mark.parametrize("threads", [1, 4])
def test_fork_while_another_thread_predicts(speech, threads):
    recognizer, stop = Recognizer(threads=threads), threading.Event()
    expected = recognizer.predict(speech, 16_000)

    def predict_until_stopped():
        while not stop.is_set():
            assert recognizer.predict(speech, 16_000) == expected

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(predict_until_stopped)
        try:
            for _ in range(4):
                assert run_in_fork(lambda: recognizer.predict(speech, 16_000) == expected) == 0
        finally:
            stop.set()
        future.result(timeout=30)


def test_streams_share_model_across_threads(recognizer, speech):
    scenes = [np.pad(speech[: 20_000 + 3000 * index], 16_000) for index in range(4)]
    with ThreadPoolExecutor(len(scenes)) as executor:
        events = list(executor.map(lambda scene: stream_chunks(recognizer, [scene]), scenes))
    assert all(events)
    assert events == [stream_chunks(recognizer, [scene]) for scene in scenes]


@pytest.mark.parametrize("threads", [0, -1, 1.5, "4", None])
def test_recognizer_invalid_threads(threads):
    with pytest.raises(EdgeSerError, match="threads must be"):
        Recognizer("edge", threads=threads)
