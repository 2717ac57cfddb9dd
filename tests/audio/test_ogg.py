import pytest
import soundfile

from edge_ser import EdgeSerError, audio
from edge_ser.audio.decoding import ffmpeg


def test_read_audio_falls_back_when_ffmpeg_rejects_vorbis(speech, tmp_path, monkeypatch):
    def raise_error(*_):
        raise EdgeSerError("not readable as audio")

    soundfile.write(tmp_path / "a.ogg", speech, 16_000)
    (tmp_path / "b.ogg").write_bytes(b"OggS" + bytes(500))
    monkeypatch.setattr(ffmpeg, "_open_container", raise_error)
    assert len(audio.read_audio(tmp_path / "a.ogg")) == len(speech)
    with pytest.raises(EdgeSerError, match="not readable"):
        audio.read_audio(tmp_path / "b.ogg")
