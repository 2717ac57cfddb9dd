"""An enrolled person: a name, a voice print and a calibration. It holds no audio."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from edge_ser.errors import EdgeSerError
from edge_ser.inference.calibration import Calibration
from edge_ser.inference.model import Model

FORMAT_VERSION = 1
MAX_VOICES = 8
OTHER = "other"  # The speaker of an utterance that matches nobody.
_MAX_NAME_LENGTH = 40


@dataclass(frozen=True)
class Voice:
    """An enrolled person, from `Recognizer.enroll`. It is biometric data: keep it private."""

    name: str
    head_id: str  # Of the voice head that made the print.
    voice_print: tuple[float, ...] = field(repr=False)  # The mean embedding, of unit length.
    speech_s: float
    calibration: Calibration | None = None  # Used only with the model that it was made for.
    format_version: int = FORMAT_VERSION

    def fits(self, model: Model) -> bool:
        """Return whether the model has the voice head that made this print."""
        return self.head_id == model.voice_head_id and (
            len(self.voice_print) == model.stages.voice_size
        )

    def to_json(self) -> bytes:
        """Serialize it for `from_json`."""
        return msgspec.json.encode(self)

    @classmethod
    def from_json(cls, content: bytes | str) -> "Voice":
        """Parse the output of `to_json`.

        Raises:
            EdgeSerError: It is damaged, or its format is newer than `FORMAT_VERSION`.
        """
        try:
            version = msgspec.json.decode(content, type=_Versioned).format_version
            if version <= FORMAT_VERSION:
                voice = msgspec.json.decode(content, type=cls)
                squared_length = sum(value * value for value in voice.voice_print)
                if voice.name != normalize_name(voice.name) or voice.speech_s <= 0:
                    raise ValueError(f"name={voice.name!r} or speech_s={voice.speech_s} is invalid")
                if abs(squared_length - 1) > 0.01:
                    raise ValueError(
                        f"voice_print has a squared length of {squared_length:.3f}, not 1"
                    )
                return voice
        except ValueError as error:
            raise EdgeSerError(f"the voice is damaged ({error}); enrol again") from None
        raise EdgeSerError(
            f"the voice's format {version} is newer than this edge-ser reads ({FORMAT_VERSION}); "
            "upgrade edge-ser"
        )


@dataclass(frozen=True)
class _Versioned:
    format_version: int


def normalize_name(text: str) -> str:
    """Return a person's name as it is stored: in NFC, with single spaces only between words.

    Raises:
        EdgeSerError: It is empty, too long, reserved, or holds control characters.
    """
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text.strip()):
        raise EdgeSerError("a name can't hold control characters; type it again")
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not 1 <= len(name) <= _MAX_NAME_LENGTH:
        raise EdgeSerError(f"a name needs from 1 to {_MAX_NAME_LENGTH} characters")
    if name.casefold() == OTHER:
        raise EdgeSerError(
            f"`{OTHER}` stands for voices that are not enrolled; choose another name"
        )
    return name


def find_voice(voices: Iterable[Voice], name: str) -> Voice | None:
    """Return the voice of that name, ignoring case and spacing; or None."""
    key = " ".join(unicodedata.normalize("NFC", name).split()).casefold()
    return next((voice for voice in voices if voice.name.casefold() == key), None)
