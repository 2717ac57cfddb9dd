import json

import pytest

from edge_ser import Calibration, EdgeSerError, Voice
from edge_ser.inference.voices.voice import find_voice, normalize_name

VOICE = Voice("Zoë <b>/", "0badcafe", (0.6, 0.8), 41.5, Calibration("1", {"sad": -0.5}, 41.5))


def encode_with(**fields):
    return json.dumps(json.loads(VOICE.to_json()) | fields).encode()


def test_json_round_trip():
    assert Voice.from_json(VOICE.to_json()) == Voice.from_json(VOICE.to_json().decode()) == VOICE


def test_repr_hides_print():
    assert "0.8" not in repr(VOICE)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff",
        b"[]",
        VOICE.to_json()[:-9],
        encode_with(voice_print=[]),
        encode_with(name="other"),
    ],
)
def test_from_json_damaged(content):
    with pytest.raises(EdgeSerError, match="damaged"):
        Voice.from_json(content)


def test_from_json_newer_format():
    with pytest.raises(EdgeSerError, match="upgrade"):
        Voice.from_json(encode_with(format_version=2, voice_print="packed"))


@pytest.mark.parametrize("name", ["", "  ", " Other", "a\nb", "a\0", "\udcff", "x" * 41])
def test_normalize_name_invalid(name):
    with pytest.raises(EdgeSerError):
        normalize_name(name)


def test_find_voice_ignores_case_and_spacing():
    assert normalize_name(" Zoe\u0308  <b>/\n") == VOICE.name
    assert find_voice([VOICE], "ZOE\u0308 <B>/ ") is VOICE
    assert find_voice([VOICE], "Zoe <b>/") is None


def test_from_json_format_1():
    stored = (
        '{"name":"Zoë <b>/","head_id":"0badcafe","voice_print":[0.6,0.8],"speech_s":41.5,'
        '"calibration":{"model_id":"1","offsets":{"sad":-0.5},"speech_s":41.5,"format_version":1},'
        '"format_version":1}'
    )
    assert Voice.from_json(stored) == VOICE
