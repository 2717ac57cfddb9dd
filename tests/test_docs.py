import itertools
import re
import shlex
from pathlib import Path

import pytest
import soundfile
import yaml

from edge_ser.audio import EXAMPLE
from edge_ser.commands import cli as command_line
from edge_ser.home.history.backup import write_backup
from edge_ser.home.settings import load_settings
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser_train.recipe import load_recipe
from home.samples import store_events

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def extract_examples(page, language):
    text = (ROOT / page).read_text().replace("edge_ser/assets/example.flac", "example.flac")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def extract_commands(page):
    """Return the argv of each `edge-ser` in the shell examples, without square brackets."""
    text = "\n".join(extract_examples(page, "(?:sh|console)")).replace("\\\n", " ")
    text = re.sub("#.*", "", text)
    calls = re.findall(r"(?:^|\s|bin/)edge-ser ([a-z][^>&\n]*)", text, re.MULTILINE)
    return [shlex.split(re.sub(r"[][]", "", call)) for call in calls]


@pytest.fixture
def recordings(tmp_path, monkeypatch):
    """The files that the examples name, in a new user's working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGE_SER_DATA_DIR", str(tmp_path / "home"))
    samples, rate_hz = soundfile.read(EXAMPLE)
    names = "call.mp3", "meeting.flac", "voicemail/1.wav", "NOISE_DIR/talk.wav"
    for name in (*names, "DATA/neutral/1.wav", "DATA/sad/1.wav"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(name, samples, rate_hz)
    Path("example.flac").write_bytes(EXAMPLE.read_bytes())
    for name in "talk.wav", "ann.wav", "evening.wav":
        soundfile.write(name, [*samples] * 5, rate_hz)


def test_python_examples_run(recordings, capsys):
    names = {}
    exec(
        "\n".join(
            extract_examples("docs/python.md", "python") + extract_examples("README.md", "python")
        ),
        names,
    )
    assert names["at_home"].calibration == names["calibration"]
    assert capsys.readouterr().out.startswith("neutral")


def test_commands_parse():
    commands = list(itertools.chain(*map(extract_commands, PAGES)))
    for argv in commands:
        assert command_line._build_parser().parse_args(argv).run_command
    assert {argv[0] for argv in commands} >= command_line.COMMANDS.keys() - {"explain"}


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/commands.md", "docs/evaluation.md", "docs/history.md", "docs/listening.md"],
)
def test_commands_run(cli, recordings, page):
    cli("listen", "--input", "talk.wav", "--data-dir", "home")
    store_events(DataDirectory(Path("home")), "2027-03-14", (0, "neutral", 2, {"speaker": "Ann"}))
    for name in "kitchen", "hall", "card-7":
        write_backup(DataDirectory(Path("home")), Path(f"{name}.sqlite3"))
    needs_microphone = ["doctor"], ["listen"], ["calibrate"], ["enroll", "Ann"]
    runnable = [argv for argv in extract_commands(page) if argv not in needs_microphone]
    runnable = [argv for argv in runnable if not any("://" in arg or arg == "-" for arg in argv)]
    assert runnable
    for argv in runnable:
        cli(*argv, *["--yes"] * ("--erase" in argv))  # It checks the exit status.


@pytest.mark.parametrize("page", ["docs/settings.md", "docs/home-assistant.md"])
def test_settings_example_loads(tmp_path, page):
    (path := tmp_path / "settings.yaml").write_text(extract_examples(page, "yaml")[0])
    assert load_settings(path).mqtt.password == "in quotes"


def test_recipe_example_loads(tmp_path):
    text = extract_examples("docs/training.md", "yaml")[0]
    (path := tmp_path / "recipe.yaml").write_text(text)
    assert load_recipe(path).fitting.steps == yaml.safe_load(text)["fitting"]["steps"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
