import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from edge_ser import Recognizer, audio
from generated import CLIPS
from skips import NEEDS_DATA


def pytest_terminal_summary(terminalreporter):
    """Print one line per skip reason; each says how to enable those tests."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} skipped: {reason}", yellow=True)


@pytest.fixture(scope="session")
def data():
    """The directory of real recordings: `emodb/`, `ravdess/` and `noise/`."""
    if not os.environ.get("EDGE_SER_DATA"):
        pytest.skip(NEEDS_DATA)
    return Path(os.environ["EDGE_SER_DATA"]).resolve()


@pytest.fixture(scope="session")
def recognizer():
    return Recognizer()


@pytest.fixture
def speech():
    """One synthetic sentence at 16 kHz. It exercises the code, and proves no accuracy."""
    return audio.read_audio(CLIPS / "kitchen.flac")


@pytest.fixture(scope="session")
def cli():
    """Runs `edge-ser` as a process of its own, and checks its exit status."""

    def run_cli(*argv, status=0, **options):
        command = [sys.executable, "-m", "edge_ser", *map(str, argv)]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run_cli


@pytest.fixture
def two_speakers(tmp_path, monkeypatch):
    """A directory per emotion with the synthetic sentences, and an empty cache to train from."""
    monkeypatch.setenv("EDGE_SER_CACHE", str(tmp_path / "cache"))
    for speaker in ("ann", "bob"):
        for label, name in (("neutral", "kitchen.flac"), ("angry", "train.flac")):
            (directory := tmp_path / "clips" / label / speaker).mkdir(parents=True)
            shutil.copy(CLIPS / name, directory)
    return tmp_path / "clips"
