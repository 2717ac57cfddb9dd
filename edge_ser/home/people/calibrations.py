"""The household's calibrations: collecting speech for one, and a stack of files for each model."""

from contextlib import suppress
from pathlib import Path

from edge_ser import Calibration, Event, Recognizer
from edge_ser.errors import EdgeSerError
from edge_ser.home.people.baselines import delete_baseline, store_baseline
from edge_ser.home.people.voices import read_voices
from edge_ser.home.system.clock import get_uptime_s
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.inference.model import Model
from edge_ser.inference.prediction import NO_SPEECH

SPEECH_S = 40  # A minute of talking holds about this much speech.
PAUSED = "the listener is muted or in quiet hours; try again after that"
_TIMEOUT_FACTOR = 3  # The timeout, as a multiple of the target duration.


class SpeechCollector:
    """Collects utterances until they total `target_s`, or until a timeout."""

    def __init__(self, target_s: float = SPEECH_S) -> None:
        self.target_s = target_s
        self.events: list[Event] = []
        self._deadline_s = get_uptime_s() + _TIMEOUT_FACTOR * target_s

    def add(self, events: list[Event]) -> None:
        self.events += [event for event in events if event.label != NO_SPEECH]

    @property
    def speech_s(self) -> float:
        return sum(event.end_s - event.start_s for event in self.events)

    @property
    def is_finished(self) -> bool:
        return self.speech_s >= self.target_s or get_uptime_s() > self._deadline_s


def load_recognizer(
    directory: DataDirectory, model: Model | str | None
) -> tuple[Recognizer, str | None]:
    """Build a recognizer with the enrolled voices and the model's latest calibration.

    Returns:
        The recognizer, and the reason if a calibration goes unused.
    """
    model = model if isinstance(model, Model) else Model(model)
    uncalibrated = Recognizer(model, voices=read_voices(directory).select_usable(model))
    if not (paths := _list_calibrations(directory, model.id)):
        other_paths = _list_calibrations(directory, "*")
        if other_paths and model.metadata.decision.neutral_logits:
            return uncalibrated, (
                "The model has changed, and a calibration fits one model only. Calibrate again, on "
                f"the page or with `edge-ser calibrate`. {other_paths[-1]} is set aside, and kept."
            )
        return uncalibrated, None
    try:
        calibration = Calibration.from_json(paths[-1].read_bytes())
        return Recognizer(model, calibration, voices=uncalibrated.voices), None
    except (ValueError, OSError) as error:
        return uncalibrated, f"{paths[-1]} is set aside: {error}"


def calibrate_household(directory: DataDirectory, model: Model, events: list[Event]) -> str:
    """Store a new calibration from uncalibrated `events`, and return a message for the user.

    Raises:
        EdgeSerError: The speech is refused, or the calibration can't be stored.
    """
    calibration = Calibration.from_talk(model, events)
    number = max(map(_parse_number, _list_calibrations(directory, model.id)), default=0) + 1
    path = directory.path / f"calibration-{model.id}-{number}.json"
    try:
        directory.write(path, calibration.to_json())
    except OSError as error:
        raise EdgeSerError(f"{path}: {error.strerror}; fix that, then calibrate again") from None
    store_baseline(directory, model.id, events, calibration_id=calibration.id)
    return f"Calibration {calibration.id}, from {calibration.speech_s:.0f} s of speech, is in use."


def undo_calibration(directory: DataDirectory, model: Model) -> str:
    """Retire the latest calibration, and return a message on what is in use now.

    Raises:
        EdgeSerError: `model` has no calibration.
    """
    if not (paths := _list_calibrations(directory, model.id)):
        raise EdgeSerError(f"{directory.path}: no calibration to undo for the model {model.id}")
    latest_path = paths.pop()
    with suppress(ValueError):  # A damaged file has no id.
        delete_baseline(directory, Calibration.from_json(latest_path.read_bytes()).id)
    latest_path.replace(latest_path.with_suffix(".undone"))
    return f"Undone. {'The calibration before it' if paths else 'No calibration'} is in use."


def _list_calibrations(directory: DataDirectory, model_id: str) -> list[Path]:
    paths = directory.path.glob(f"calibration-{model_id}-*.json")
    return sorted(filter(_parse_number, paths), key=_parse_number)


def _parse_number(path: Path) -> int:
    suffix = path.stem.rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() else 0
