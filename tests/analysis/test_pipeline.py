"""`Recognizer.analyze` on real speech."""

import numpy as np
import pytest

from edge_ser import EdgeSerError, Recognizer, Voice
from edge_ser.evaluation import noise
from edge_ser.inference.voices.embedding import l2_normalize

RATE_HZ = 16_000


def find_speakers_at(analysis, time_s):
    return {turn.speaker for turn in analysis.turns if turn.start_s <= time_s < turn.end_s}


def assert_attribution(analysis, turns, names):
    speakers = [find_speakers_at(analysis, (start_s + end_s) / 2) for start_s, end_s, _ in turns]
    assert speakers == [{names[index]} for _, _, index in turns]


def add_crosstalk(samples, gains):
    """Each microphone gets the other speaker 12 dB lower, delayed and with reverberation."""
    rng = np.random.default_rng(0)
    response = 0.02 * noise.generate_white_noise(4000, rng) * np.exp(-np.arange(4000) / 800)
    response[0] = 1
    leaked = [np.roll(noise.reverberate(side, response), 60) for side in samples.T[::-1]]
    hiss = 1e-4 * rng.standard_normal(samples.shape)
    return (samples + 0.25 * np.transpose(leaked) + hiss) * gains


@pytest.fixture(scope="module")
def mono(dialogue):
    return dialogue[0].sum(axis=1)


@pytest.fixture(scope="module")
def estimated(recognizer, mono):
    return recognizer.analyze(mono, RATE_HZ)


@pytest.fixture(scope="module")
def edge():
    return Recognizer("edge")


def test_analyze_two_speakers(estimated, dialogue):
    assert estimated.speakers == ["speaker_1", "speaker_2"]
    assert_attribution(estimated, dialogue[1], estimated.speakers)


def test_analyze_turn_equals_prediction(recognizer, estimated, mono):
    turn = estimated.turns[-1]
    samples = mono[round(turn.start_s * RATE_HZ) : round(turn.end_s * RATE_HZ)]
    assert turn.scores == pytest.approx(recognizer.predict(samples, RATE_HZ).scores)
    assert turn.level_dbfs == pytest.approx(20 * np.log10(samples.std()), abs=0.06)


def test_analyze_embedding_depends_on_audio_only(recognizer, estimated, mono):
    last = estimated.turns[-1]
    (repeated,) = recognizer.analyze(mono, RATE_HZ, turns=[(last.start_s, last.end_s, "a")]).turns
    distances = [np.linalg.norm(turn.embedding - repeated.embedding) for turn in estimated.turns]
    assert distances[-1] == 0 < min(distances[:-1])


def test_analyze_angry_speaker_stays_one(recognizer, actors):
    samples = np.concatenate([np.pad(clip, 2000) for clip in actors(18, "15")])
    assert recognizer.analyze(samples, RATE_HZ).speakers == ["speaker_1"]


def test_analyze_names_enrolled_voice(recognizer, actors, dialogue, mono):
    model = recognizer.model
    embedding = l2_normalize(sum(model.embed_voice(c, 100).sum(axis=0) for c in actors(18, "2")))
    voice = Voice("Ann", model.voice_head_id, tuple(embedding.tolist()), 20)
    analysis = Recognizer(model, voices=[voice]).analyze(
        mono, RATE_HZ, turns=[turn[:2] for turn in dialogue[1][:3]]
    )
    assert [turn.speaker for turn in analysis.turns] == ["speaker_1", "Ann", "speaker_1"]


@pytest.mark.parametrize("gains", [(1, 1), (1, 6)])
def test_analyze_by_channel_removes_crosstalk(edge, dialogue, gains):
    analysis = edge.analyze(add_crosstalk(dialogue[0], gains), RATE_HZ, by_channel=True)
    assert_attribution(analysis, dialogue[1], ["channel_1", "channel_2"])


def test_analyze_by_channel_keeps_simultaneous_speech(edge, dialogue):
    samples, turns = dialogue[0].copy(), dialogue[1]
    start, stop = (round(time_s * RATE_HZ) for time_s in turns[1][:2])
    target = round(turns[4][0] * RATE_HZ)
    samples[target : target + stop - start, 1] += samples[start:stop, 1]
    analysis = edge.analyze(add_crosstalk(samples, 1), RATE_HZ, by_channel=True)
    assert find_speakers_at(analysis, turns[4][0] + 0.6) == {"channel_1", "channel_2"}


def test_analyze_by_channel_silent_listener(edge, dialogue):
    analysis = edge.analyze(add_crosstalk(dialogue[0] * (1, 0), 1), RATE_HZ, by_channel=True)
    assert analysis.speakers == ["channel_1"]


def test_analyze_by_channel_windows(edge, dialogue):
    samples = add_crosstalk(dialogue[0], 1)
    first, second, *_ = edge.analyze(samples, RATE_HZ, by_channel=True, window_s=1.5).turns
    assert (first.speaker, first.label != "no_speech") == ("channel_1", True)
    assert (second.speaker, second.label) == ("channel_2", "no_speech")


@pytest.mark.parametrize("gain", [1, 0.3])
def test_analyze_by_channel_duplicated_mono(edge, speech, gain):
    with pytest.raises(EdgeSerError, match="carry the same speech"):
        edge.analyze(np.tile(speech, 2)[:, None] * (1, gain), RATE_HZ, by_channel=True)


def test_analyze_given_turns_kept(recognizer, speech):
    samples = np.pad(speech, (RATE_HZ, 0))
    silent, spoken = recognizer.analyze(samples, RATE_HZ, turns=[(1, 99, 7), (0, 1, "a")]).turns
    assert (silent.speaker, silent.label, silent.embedding) == ("a", "no_speech", None)
    assert (spoken.speaker, spoken.end_s) == ("7", round(len(samples) / RATE_HZ, 3))
    assert spoken.scores == pytest.approx(recognizer.predict(speech, RATE_HZ).scores)


@pytest.mark.parametrize("sample_count", [1, 700, 48_000])
def test_analyze_silence(recognizer, sample_count):
    assert recognizer.analyze(np.zeros(sample_count), RATE_HZ).turns == []


def test_analyze_more_speakers_than_chunks(recognizer, speech):
    analysis = recognizer.analyze(np.tile(np.pad(speech, 8000), 2), RATE_HZ, speakers=20)
    assert 1 <= len(analysis.speakers) <= len(analysis.turns)


def test_analyze_level_invariance(recognizer, speech):
    loud, quiet = (recognizer.analyze(speech * gain, RATE_HZ).turns for gain in (1, 2**-10))
    assert (
        [(t.start_s, t.end_s, t.label) for t in loud]
        == [(t.start_s, t.end_s, t.label) for t in quiet]
        != []
    )


def test_analyze_progress(edge, speech):
    fractions = []
    edge.analyze(np.tile(speech, 8), RATE_HZ, speakers=1, on_progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[0] < fractions[-1] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"speakers": 0}, "from 1 to 20, not 0"),
        ({"speakers": "2"}, "from 1 to 20, not '2'"),
        ({"window_s": float("nan")}, "at least 0.5 s, not nan"),
        ({"hop_s": 1}, "needs a window"),
        ({"turns": [(0, 1)], "window_s": 1}, "can't be combined"),
        ({"turns": [(900, 1000)]}, "starts at 900 s"),
        ({"by_channel": True}, "2 or more channels"),
        ({"rate_hz": None}, "needs its rate_hz"),
        ({}, "can't tell voices apart"),
    ],
)
def test_analyze_invalid_options(edge, speech, options, message):
    with pytest.raises(EdgeSerError, match=message):
        edge.analyze(speech, **{"rate_hz": RATE_HZ} | options)
