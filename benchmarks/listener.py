"""What the listener costs, into results/listener.json. It takes up to ten minutes and 2 GB of disk.

Linux only, with the packages in .ci/listener-packages.txt. It uses the tests' harness.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from playwright.sync_api import sync_playwright
from results_file import save
from setups import SETUPS, WITH_VOICES, get_model_name, load_example_speech

from edge_ser import Recognizer, audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.home.history.database import transaction
from edge_ser.home.history.database.rows import list_columns
from edge_ser.home.history.records import Record, Session, Span
from edge_ser.home.history.store import open_history
from edge_ser.home.history.summaries import PERIODS
from edge_ser.home.people.enrolment import enrol_person
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import DAY_MS, get_midnight_ms
from edge_ser.home.web.passwords import hash_password

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))
from home.harness import (  # noqa: E402
    BROWSER_FLAGS,
    Broker,
    ListenerProcess,
    VirtualMicrophone,
    read_proc_value,
    wait_until,
)

EDGE_SER = sys.executable, "-m", "edge_ser"
HISTORY_DAYS = 1826
EVENT_S = 2.5
EVENTS_PER_DAY = round(4 * 3600 / EVENT_S)
SPEECH_S, QUIET_S = 24, 12
WARM_UP_S = 4  # After its start, the listener still reads the history for MQTT.
SPEAKERS = "Ann", "Ann", "Ann", "other"
SOUND_EVERY = 50  # Events.


def main() -> None:
    recognizer = Recognizer()
    sentences = [audio.read_audio(path) for path in sorted((TESTS / "clips").glob("*.flac"))]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, ExitStack() as stack:
        root = Path(name)  # On a disk, since writes to memory would not be counted.
        microphone = stack.enter_context(closing(VirtualMicrophone(root)))
        broker = stack.enter_context(closing(Broker(root)))
        environment = microphone.environment
        services = {
            setup: ListenerProcess(
                root / setup,
                environment,
                room=setup,
                model=get_model_name(setup),
                mqtt=broker.settings,
            )
            for setup in SETUPS
        }
        service = services[WITH_VOICES]  # It alone has a history.
        enroll_resident(DataDirectory(service.data), recognizer)
        with ThreadPoolExecutor() as pool:  # Nothing is timed yet, so both cores may work.
            memory_mb = pool.submit(
                measure_replay_memory_mb, root / "replay", np.concatenate(sentences)
            )
            written_mb = store_day(DataDirectory(service.data), recognizer)
            replicate_day(DataDirectory(service.data), HISTORY_DAYS)
        microphone.plug_in()
        speech = write_speech(root / "speech.wav", sentences)
        results: dict[str, Any] = {}
        for setup in SETUPS:
            stack.callback(services[setup].start().stop)
            results[setup] = measure_live_metrics(services[setup], microphone, speech)
            if services[setup] is not service:
                services[setup].stop()
        results |= {
            "history_events": HISTORY_DAYS * EVENTS_PER_DAY,
            "history_mb": round(DataDirectory(service.data).history.stat().st_size / 1e6),
            "written_mb_per_day": written_mb,
            "replay_resident_mb_by_hour": memory_mb.result(),
            "view_ms": measure_view_times_ms(service),
            "command_s": measure_command_times_s(service),
            "replug_recovery_s": measure_replug_recovery_s(service, microphone),
            "peak_resident_mb": measure_peak_resident_mb(service),
        }
    save("listener", results)


def enroll_resident(directory: DataDirectory, recognizer: Recognizer) -> None:
    stream = recognizer.for_enrollment().stream(SAMPLE_RATE_HZ)
    enrol_person(
        directory, recognizer.model, "Ann", stream.feed(load_example_speech()) + stream.flush()
    )


def write_speech(path: Path, sentences: list[Floats]) -> Path:
    """Each pause is just long enough to end an utterance, which makes for the most events."""
    pause = np.zeros(round(0.4 * SAMPLE_RATE_HZ), np.float32)
    speech = np.concatenate([part for sentence in sentences for part in (sentence, pause)])
    soundfile.write(path, np.resize(speech, SPEECH_S * SAMPLE_RATE_HZ), SAMPLE_RATE_HZ)
    return path


def measure_replay_memory_mb(data: Path, speech: Floats) -> dict[int, float]:
    """Pipe 24 hours into `listen --input`, with ten minutes of speech in each."""
    hiss = np.random.default_rng(0).normal(0, 1e-3, 600 * SAMPLE_RATE_HZ)
    quiet, spoken = (
        (32_767 * samples).clip(-32_768, 32_767).astype(">i2").tobytes()
        for samples in (hiss, hiss + np.resize(speech, len(hiss)))
    )
    command = *EDGE_SER, "listen", "--input", "/dev/stdin", "--data-dir", str(data)
    memory_mb = {}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert process.stdin
        # The header of an AU file: 16-bit mono, of unknown length.
        process.stdin.write(b".snd" + np.array([24, -1, 3, SAMPLE_RATE_HZ, 1], ">i4").tobytes())
        for hour in range(1, 25):
            process.stdin.writelines([spoken, *[quiet] * 5])
            if hour in (1, 6, 12, 18, 24):
                memory_mb[hour] = round(
                    read_proc_value(process.pid, "status", "VmRSS") * 1024 / 1e6, 1
                )
    assert not process.returncode
    return memory_mb


def store_day(directory: DataDirectory, recognizer: Recognizer) -> float:
    """Yesterday, a commit at a time as the listener does it. Return the megabytes written."""
    session = Session.from_recognizer(
        recognizer, "Living room", get_midnight_ms(date.today() - timedelta(1))
    )
    random, labels = np.random.default_rng(0), recognizer.labels
    timestamps = [(60.0 * minute, False) for minute in range(1, 24 * 60)]
    timestamps += [(7 * 3600 + 10 * number + EVENT_S, True) for number in range(EVENTS_PER_DAY)]
    before_bytes, span_start_s = read_proc_value("self", "io", "write_bytes"), 0.0
    with open_history(directory) as history:
        for end_s, is_event in sorted(timestamps):
            scores = dict(zip(labels, random.dirichlet([1] * len(labels)).tolist(), strict=True))
            label = max(scores, key=scores.__getitem__)
            record = Record(session, end_s - EVENT_S, end_s, label, scores[label], scores)
            record.attributes = {name: random.uniform(-1, 1) for name in recognizer.attributes}
            record.speaker, record.level_dbfs = str(random.choice(SPEAKERS)), -30.0
            record.sound = None if random.integers(SOUND_EVERY) else "laughter"
            history.add([record] * is_event, [Span(session, span_start_s, end_s)])
            span_start_s = end_s
    return round((read_proc_value("self", "io", "write_bytes") - before_bytes) / 1e6, 1)


def replicate_day(directory: DataDirectory, days: int) -> None:
    """Copy that day into the past, row for row."""
    with open_history(directory) as history:
        history.execute("PRAGMA journal_mode = OFF")
        with transaction(history.connection):
            for table in "events", "totals", "spans", "score_moments":
                columns = ", ".join(
                    f"{name} - ?1"
                    if name in ("start_ms", "end_ms", "quarter_ms", "hour_ms")
                    else name
                    for name in list_columns(history.connection, table)
                )
                history.execute(f"CREATE TEMP TABLE one_day AS SELECT * FROM {table}")
                history.execute(f"DELETE FROM {table}")
                for age in reversed(range(days)):
                    copy = f"INSERT INTO {table} SELECT {columns} FROM one_day"
                    history.execute(copy, [age * DAY_MS])
                history.execute("DROP TABLE one_day")
        history.execute("PRAGMA journal_mode = WAL")


def measure_elapsed_s(call: Callable[[], object]) -> float:
    started_s = time.perf_counter()
    call()
    return time.perf_counter() - started_s


def measure_view_times_ms(service: Any) -> dict[str, dict[str, int]]:
    """The median of five: the server's answer alone, and until Chromium has loaded the page."""
    full_day, times_ms = date.today() - timedelta(400), {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=BROWSER_FLAGS
        )
        page = browser.new_page(viewport={"width": 390, "height": 844})
        token = (service.data / "page.token").read_text().strip()
        page.goto(f"{service.url}/login?token={token}")
        for view in *PERIODS, "manage":
            path, served_ms, loaded_ms = f"/{view}?date={full_day}", [], []
            for _ in range(5):
                served_ms.append(1000 * measure_elapsed_s(partial(service.request, path)))
                response = page.goto(service.url + path)
                assert response and response.ok
                timing = "performance.getEntriesByType('navigation')[0].loadEventStart"
                loaded_ms.append(page.evaluate(timing))
            times_ms[view] = {
                "server": round(statistics.median(served_ms)),
                "browser": round(statistics.median(loaded_ms)),
            }
    return times_ms


def measure_command_times_s(service: Any) -> dict[str, float]:
    month = f"--from {date.today() - timedelta(60)} --to {date.today() - timedelta(31)}"

    def measure_time_s(arguments: str) -> float:
        command = *EDGE_SER, "history", *arguments.split(), *service.options
        quiet: dict[str, Any] = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        return round(measure_elapsed_s(partial(subprocess.run, command, check=True, **quiet)), 2)

    return {
        "latest_events": measure_time_s(""),
        "every_day": measure_time_s("--daily --json"),
        "month_as_json": measure_time_s(f"--json {month}"),
        "month_as_csv": measure_time_s(f"--csv {month}"),
        "erase_a_month": measure_time_s(f"--erase --yes {month}"),
    }


def measure_live_metrics(service: Any, microphone: Any, speech: Path) -> dict[str, Any]:
    """With MQTT connected. The page is polled as by an open browser, except for "quiet"."""
    microphone.stop_playback()
    microphone.play_noise_floor()
    wait_until(lambda: service.get_status()["mqtt"]["connected"])
    service.wait_until_listening()
    service.request("/live")  # The first request compiles the templates.
    time.sleep(WARM_UP_S)
    quiet_percent = measure_cpu_percent(service, QUIET_S, polls_page=False)
    polled_percent = measure_cpu_percent(service, QUIET_S)
    microphone.play(speech)
    speech_percent = measure_cpu_percent(service, SPEECH_S)
    delays_s = [
        arrival - datetime.fromisoformat(e["time"]).timestamp() - (e["end_s"] - e["start_s"])
        for e, arrival in zip(service.events, service.arrivals, strict=False)
    ]
    return {
        "model": service.get_status()["model"],
        "cpu_percent": {
            "speech": speech_percent,
            "quiet": quiet_percent,
            "quiet_with_page": polled_percent,
        },
        "event_delay_s": {
            "median": round(statistics.median(delays_s), 2),
            "longest": round(max(delays_s), 2),
        },
        "resident_mb": service.read_memory_mb("VmRSS"),
    }


def measure_replug_recovery_s(service: Any, microphone: Any) -> float:
    microphone.unplug()
    service.wait_for_problem("microphone", "does not open")
    microphone.plug_in()
    microphone.play_noise_floor()
    return round(measure_elapsed_s(service.wait_until_listening), 1)


def measure_peak_resident_mb(service: Any) -> float:
    """Over its whole life, to which an export and a check of the password are added."""
    assert service.request(f"/api/events?format=csv&from={date.today() - timedelta(7)}").text
    directory = DataDirectory(service.data)
    directory.write(directory.password, hash_password("a password").encode())
    assert service.request("/", headers={"Authorization": "Bearer a password"}).status == 200
    return service.read_memory_mb("VmHWM")


def measure_cpu_percent(service: Any, seconds: int, polls_page: bool = True) -> float:
    """The process's CPU time, with all its threads, over that much real time."""
    cpu_s, real_s = service.read_cpu_time_s(), time.monotonic()
    for _ in range(seconds // 2):
        time.sleep(2)
        if polls_page:
            service.request("/live")
    return round(100 * (service.read_cpu_time_s() - cpu_s) / (time.monotonic() - real_s), 2)


if __name__ == "__main__":
    main()
