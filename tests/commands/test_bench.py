"""`edge-ser bench`."""

import json
import os

import pytest

from edge_ser import Recognizer
from edge_ser.commands import bench
from edge_ser.commands.cli import main
from edge_ser.support import hardware

QUICK_ARGV = ["bench", "--model", "edge", "--repeats", "2"]


@pytest.fixture
def run_bench(capsys):
    def run(*argv):
        assert main([*QUICK_ARGV, "--json", *argv]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def raspberry_pi(tmp_path, monkeypatch):
    """The files and the firmware command of a hot Pi 5 whose supply has dipped."""
    contents = {
        "BOARD_MODEL_PATH": "Raspberry Pi 5 Model B Rev 1.0\0",
        "TEMPERATURE_PATH": "84650\n",
        "CPU_INFO_PATH": "processor\t: 0\nFeatures\t: fp asimd asimdhp asimddp\n",
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
        monkeypatch.setattr(hardware, name, tmp_path / name)
    (tmp_path / "vcgencmd").write_text("#!/bin/sh\necho throttled=0x90008\n")
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


def test_bench_default_model(cli, recognizer):
    report = json.loads(cli("bench", "--repeats", 2, "--lengths", 1, "--json").stdout)
    assert {"front_end", "network", "stem_and_heads", "predict", "stream"} <= {*report["stages_ms"]}
    assert report["real_time_factor"] == pytest.approx(report["stages_ms"]["predict"] / 3000, 0.01)
    assert report["model_id"] == recognizer.model.id
    assert report["peak_memory_mb"] > 10


def test_bench_statistics_of_known_times(run_bench, monkeypatch):
    monkeypatch.setattr(bench, "measure_times_ms", lambda *_: [*range(100, -1, -1)])
    report = run_bench("--lengths", "0.5", "20")
    assert (report["stages_ms"]["predict"], report["stages_p95_ms"]["predict"]) == (50, 95)
    assert [(row["audio_s"], row["stream_real_time_factor"]) for row in report["lengths"]] == [
        (0.5, 0.1),
        (20, 0.0025),
    ]


@pytest.mark.parametrize(
    ("time_ms", "keeps_up", "max_count"), [(3500, True, 13), (14_000, False, 3)]
)
def test_bench_rooms_verdict(run_bench, monkeypatch, time_ms, keeps_up, max_count):
    monkeypatch.setattr(bench, "measure_times_ms", lambda *_: [time_ms])
    rooms = run_bench("--rooms", "4")["rooms"]
    assert (rooms["keeps_up"], rooms["estimated_max_count"]) == (keeps_up, max_count)


def test_bench_rooms_open_a_stream_each(run_bench, monkeypatch):
    rates_hz, open_stream = [], Recognizer.stream

    def record_rate(recognizer, rate_hz, sounds):
        rates_hz.append(rate_hz)
        return open_stream(recognizer, rate_hz, sounds)

    monkeypatch.setattr(Recognizer, "stream", record_rate)
    assert run_bench("--rooms", "3", "--lengths", "1")["rooms"]["count"] == 3
    assert rates_hz.count(48_000) == 3


def test_bench_raspberry_pi_json(run_bench, raspberry_pi):
    report = run_bench("--lengths", "1")
    assert report["board"] == "Raspberry Pi 5 Model B Rev 1.0"
    assert report["int8_instructions"] == ["asimddp"]
    assert report["end_temperature_c"] == pytest.approx(84.65, abs=0.06)
    assert report["throttling"] == {
        "now": ["soft_temperature_limit"],
        "since_boot": ["under_voltage", "soft_temperature_limit"],
    }


def test_bench_raspberry_pi_text(raspberry_pi, capsys):
    assert main([*QUICK_ARGV, "--lengths", "1"]) == 0
    output = capsys.readouterr().out
    assert "throttling since boot: under voltage, soft temperature limit" in output
    assert "keeps up: " in output


def test_bench_without_sensors(run_bench, raspberry_pi, tmp_path):
    for path in tmp_path.glob("*_PATH"):
        path.unlink()
    (tmp_path / "vcgencmd").write_text("#!/bin/sh\necho VCHI initialization failed\n")
    report = run_bench("--lengths", "1")
    for key in ("board", "int8_instructions", "end_temperature_c", "throttling"):
        assert report[key] is None


@pytest.mark.parametrize(
    "argv", [("--lengths", "0"), ("--lengths", "nan"), ("--lengths", "1,3"), ("--rooms", "65")]
)
def test_bench_invalid_argument(cli, argv):
    assert argv[1] in cli("bench", *argv, status=2).stderr
