import numpy as np
import pytest

from edge_ser.evaluation import metrics, noise


@pytest.mark.parametrize("snr_db", [-5, 0, 35])
def test_mix_snr_ignores_silence(snr_db):
    rng = np.random.default_rng(0)
    speech = np.pad(np.sin(np.arange(16_000, dtype=np.float32)), 32_000)
    added = noise.mix(speech, 7 * noise.generate_white_noise(len(speech), rng), snr_db) - speech
    assert 10 * np.log10(0.5 / added.var()) == pytest.approx(snr_db, abs=0.05)


def test_draw_random_segment_loops():
    segment = noise.draw_random_segment(
        np.arange(10, dtype=np.float32), 35, np.random.default_rng(3)
    )
    np.testing.assert_array_equal(segment, (segment[0] + np.arange(35)) % 10)


def test_draw_random_segment_skips_silence():
    rng = np.random.default_rng(0)
    knocks = np.pad(noise.generate_white_noise(3000, rng), (0, 5000))
    assert all(noise.draw_random_segment(knocks, 1000, rng).any() for _ in range(100))


def test_reverberate_preserves_timing(speech):
    response = np.zeros(900, np.float32)
    response[[100, 500]] = 0.8, 0.6
    expected = 0.8 * speech + 0.6 * np.pad(speech, (400, 0))[: len(speech)]
    np.testing.assert_allclose(noise.reverberate(speech, response), expected, atol=1e-5)


def test_metrics_worked_example():
    confusion = metrics.compute_confusion_matrix([0, 0, 0, 2], [0, 0, 2, 2], class_count=3)
    assert metrics.compute_accuracy(confusion) == 75
    assert metrics.compute_unweighted_accuracy(confusion) == pytest.approx(100 * (2 / 3 + 1) / 2)
    assert metrics.compute_f1_per_class(confusion) == pytest.approx([80, 0, 200 / 3])
    scores = np.array([[0.2, 0.7, 0.1], [0.1, 0.5, 0.4]])
    assert list(metrics.predict_among_present(scores, np.array([0, 2]))) == [0, 2]


def test_predict_among_present_single_class():
    scores = np.array([[0.2, 0.8], [0.9, 0.1]])
    assert list(metrics.predict_among_present(scores, np.array([0, 0]))) == [1, 0]


@pytest.mark.parametrize("seed", range(30))
def test_mix_random_snr(speech, seed):
    rng = np.random.default_rng(seed)
    voice = np.pad(speech, rng.integers(30_000, size=2)) * np.float32(10 ** rng.uniform(-3, 3))
    recording = noise.generate_white_noise(
        int(rng.integers(200, 200_000)), rng
    ) * 10 ** rng.uniform(-3, 3)
    snr_db = rng.uniform(-20, 40)
    added = noise.mix(voice, noise.draw_random_segment(recording, len(voice), rng), snr_db) - voice
    assert 10 * np.log10(noise.compute_speech_power(voice) / added.var()) == pytest.approx(
        snr_db, abs=0.01
    )
