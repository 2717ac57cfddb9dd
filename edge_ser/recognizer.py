"""The public interface: predictions, streams, enrolment and analysis."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from edge_ser.audio import (
    SAMPLE_RATE_HZ,
    AnyPath,
    Floats,
    Recording,
    iter_array_blocks,
    iter_file_blocks,
)
from edge_ser.errors import EdgeSerError as EdgeSerError  # `edge_ser` re-exports from here.
from edge_ser.inference.calibration import Calibration
from edge_ser.inference.frontend import FrontEnd
from edge_ser.inference.model import Model
from edge_ser.inference.postprocessor import Postprocessor
from edge_ser.inference.prediction import Event, Prediction
from edge_ser.inference.recording import infer_recording
from edge_ser.inference.stream import Stream
from edge_ser.inference.voices import enrollment
from edge_ser.inference.voices.identifier import require_voice_head
from edge_ser.inference.voices.voice import Voice, normalize_name

if TYPE_CHECKING:
    from edge_ser.analysis import Analysis


class Recognizer:
    """Recognizes the emotion in speech. Threads may share one.

    Args:
        model: `"full"` (the default), `"edge"`, the path of a `.tflite` file, or a loaded `Model`.
        calibration: A household's, from `Calibration.from_talk`.
        voices: Up to eight enrolled people, from `enroll`. Predictions then name the speaker,
            and a person's own calibration replaces the household's.
        threads: The most cores that one call to `full` uses, up to four. The results are the same.
            A loaded `Model` keeps its own number.

    Raises:
        EdgeSerError: The model can't be read, or the calibration or a voice is for another model.
    """

    def __init__(
        self,
        model: AnyPath | Model | None = None,
        calibration: Calibration | None = None,
        voices: Iterable[Voice] = (),
        threads: int = 1,
    ) -> None:
        self.model = model if isinstance(model, Model) else Model(model, threads)
        self.labels = self.model.metadata.labels
        self.attributes = self.model.metadata.attributes
        self.sounds = tuple(self.model.metadata.sounds)
        self.calibration = calibration
        self.voices = tuple(voices)
        self._keep_embeddings = False
        self._shared_postprocessor = self._create_postprocessor()

    def __reduce__(self) -> tuple[Any, ...]:
        # An interpreter can't be pickled, so the other process loads the model, on one thread.
        arguments = self.model.path, self.calibration, self.voices
        return Recognizer, arguments, {"_keep_embeddings": self._keep_embeddings}

    def predict(self, samples: ArrayLike, rate_hz: float) -> Prediction:
        """Predict the emotion of a whole recording.

        Args:
            samples: Floats or integers of any length and level, `(n,)` or `(n, channels)`.
            rate_hz: The sample rate, from 8,000 to 192,000.

        Raises:
            EdgeSerError: The samples or the rate are invalid.
        """
        return self._predict_blocks(iter_array_blocks(samples, rate_hz))

    def predict_file(self, path: Recording) -> Prediction:
        """Predict the emotion of an audio or video file of any length, in constant memory.

        Args:
            path: The file's path, the open file, or its bytes.

        Raises:
            EdgeSerError: The file is missing, or holds no readable audio.
        """
        return self._predict_blocks(iter_file_blocks(path))

    def stream(self, rate_hz: float, sounds: bool = False) -> Stream:
        """Open a stream that takes audio in chunks and gives an event per utterance.

        Args:
            rate_hz: As for `predict`.
            sounds: Whether it also gives an event, labelled `no_speech`, for each of the model's
                `sounds` that comes without words. The utterances are the same either way.

        Raises:
            EdgeSerError: The rate is invalid, or the model does not detect speech.
        """
        return Stream(self._create_postprocessor(), rate_hz, sounds)

    def segments(self, path: Recording, sounds: bool = False) -> Iterator[Event]:
        """Yield the events that a stream gives for a file. See `predict_file` and `stream`."""
        return self._iter_events(iter_file_blocks(path), sounds)

    def analyze(
        self,
        recording: Recording | ArrayLike,
        rate_hz: float | None = None,
        *,
        speakers: int | None = None,
        by_channel: bool = False,
        turns: AnyPath | Iterable[Sequence[Any]] | None = None,
        window_s: float | None = None,
        hop_s: float | None = None,
        embeddings: bool = True,
        on_progress: Callable[[float], None] | None = None,
    ) -> "Analysis":
        """Find who spoke when in a conversation, and with which emotion.

        The arguments, the result and the errors are those of `edge_ser.analysis.analyze_recording`.
        """
        from edge_ser.analysis import analyze_recording  # Deferred, for `predict`'s start-up time.

        return analyze_recording(
            self.model,
            self.calibration,
            self.voices,
            recording,
            rate_hz,
            speakers=speakers,
            by_channel=by_channel,
            turns=turns,
            window_s=window_s,
            hop_s=hop_s,
            embeddings=embeddings,
            on_progress=on_progress,
        )

    def enroll(self, name: str, samples: ArrayLike, rate_hz: float) -> Voice:
        """Make a person's voice print and calibration from about a minute of their neutral speech.

        Args:
            name: Any text of up to 40 characters. If one of `voices` has it, the speech is added.
            samples: As for `predict`.
            rate_hz: As for `predict`.

        Returns:
            The voice, to give to a new `Recognizer`. This one does not change.

        Raises:
            EdgeSerError: The speech is too short, emotional, sung, of two voices, or of someone who
                is enrolled under another name; or the model has no voice head.
        """
        name = normalize_name(name)
        events = self.for_enrollment()._iter_events(iter_array_blocks(samples, rate_hz))
        return self.enroll_talk(name, list(events))

    def for_enrollment(self) -> "Recognizer":
        """Return an uncalibrated recognizer whose streams give the events for `enroll_talk`.

        Raises:
            EdgeSerError: The model has no voice head.
        """
        require_voice_head(self.model)
        recognizer = Recognizer(self.model)
        recognizer._keep_embeddings = True
        return recognizer

    def enroll_talk(self, name: str, events: Sequence[Event]) -> Voice:
        """Like `enroll`, but from the events of `for_enrollment()`, so that no audio is held."""
        return enrollment.enroll(self.model, name, events, self.voices)

    def _create_postprocessor(self) -> Postprocessor:
        return Postprocessor(self.model, self.calibration, self.voices, self._keep_embeddings)

    def _iter_events(self, blocks: Iterable[Floats], sounds: bool = False) -> Iterator[Event]:
        stream = self.stream(SAMPLE_RATE_HZ, sounds)
        for block in blocks:
            yield from stream.feed(block)
        yield from stream.flush()

    def _predict_blocks(self, blocks: Iterable[Floats]) -> Prediction:
        outputs = infer_recording(self.model, blocks, with_voice=bool(self.voices))
        return self._shared_postprocessor.postprocess(outputs)[0]


def features(samples: ArrayLike, rate_hz: float, front_end: FrontEnd | None = None) -> Floats:
    """Compute a network's input.

    Args:
        samples: As for `Recognizer.predict`.
        rate_hz: As for `Recognizer.predict`.
        front_end: By default that of `edge`: magnitude and modified group delay, in 64 bands.

    Returns:
        The features, shaped `(frames, bands, channels)`, with at least one frame.

    Raises:
        EdgeSerError: The samples or the rate are invalid.
    """
    front_end = front_end or FrontEnd()
    mono = np.concatenate(list(iter_array_blocks(samples, rate_hz)))
    padding = max(0, front_end.window_samples - len(mono))
    return front_end.compute_features(np.pad(mono, (0, padding)))
