import dataclasses

import numpy as np
import pytest
from scipy.fft import dct, idct
from scipy.signal import lfilter

from edge_ser import EdgeSerError, FrontEnd, features
from edge_ser.inference.frame_buffer import FrameBuffer
from edge_ser_train.recipe import load_recipe

PAPER = load_recipe("paper").front_end
# With α = 1 and γ = 0.5, MGD equals the group delay wherever the smoothing follows the spectrum.
GROUP_DELAY = FrontEnd(
    remove_dc=False, mel_bands=None, mgd_alpha=1, cepstral_terms=60, pictures=("mgd", "phase")
)


def compute_reference(frame, front_end, bins):
    """Equations 3 to 5 in float64, one frame at a time."""
    n = np.arange(len(frame))
    window = 0.54 - 0.46 * np.cos(2 * np.pi * n / len(frame))
    x = (frame - front_end.remove_dc * np.average(frame, weights=window)) * window
    y = n * x
    X, Y = np.fft.rfft(x)[bins] / len(frame), np.fft.rfft(y)[bins] / len(frame)
    cepstrum = dct(np.log(np.abs(X) ** 2), norm="ortho")
    cepstrum[front_end.cepstral_terms :] = 0
    smoothed = np.exp(idct(cepstrum, norm="ortho"))
    tau = (X.real * Y.real + X.imag * Y.imag) / smoothed ** (2 * front_end.mgd_gamma)
    tau /= len(frame) / 2
    return np.abs(X) ** 2, np.sign(tau) * np.abs(tau) ** front_end.mgd_alpha


@pytest.mark.parametrize(
    ("front_end", "bins"),
    [
        (FrontEnd(), slice(2, 66)),
        (PAPER, slice(0, 125)),
        (dataclasses.replace(PAPER, window_ms=75, mgd_alpha=0.9, mgd_gamma=0.3), slice(0, 375)),
    ],
)
def test_analyse_matches_equations(speech, front_end, bins):
    samples = speech[8000:16000]
    spectra = front_end.analyse(samples)
    for index in range(0, len(spectra), 3):
        frame = samples[index * front_end.hop_samples :][: front_end.window_samples]
        power, mgd = compute_reference(frame.astype(np.float64), front_end, bins)
        assert np.abs(spectra[index, 1] - mgd).max() < 0.01 * np.abs(mgd).max()
        if not front_end.mel_bands:
            np.testing.assert_allclose(spectra[index, 0], power, atol=1e-5 * power.max())


@pytest.mark.parametrize("delay", [100, 256, 400])
def test_analyse_impulse_group_delay(delay):
    _, mgd, phase = GROUP_DELAY.analyse(np.eye(512, dtype=np.float32)[delay])[0]
    np.testing.assert_allclose(mgd * 256, delay, rtol=1e-3)
    slope = -2 * np.pi * delay / 512
    np.testing.assert_allclose(np.exp(1j * np.diff(phase[3:])), np.exp(1j * slope), atol=1e-3)
    assert np.abs(np.diff(phase)).max() <= np.pi + 1e-3


def test_analyse_one_pole_filter_group_delay():
    pole, start = 0.7, 256
    response = lfilter([1], [1, -pole], np.eye(512)[start]).astype(np.float32)
    front_end = dataclasses.replace(GROUP_DELAY, cepstral_terms=256)
    delay = front_end.analyse(response)[0, 1] * 256 - start
    cosine = np.cos(2 * np.pi * np.arange(256) / 512)
    expected = (pole * cosine - pole**2) / (1 - 2 * pole * cosine + pole**2)
    np.testing.assert_allclose(delay, expected, atol=0.15)


FRONT_ENDS = [
    FrontEnd(),
    PAPER,
    FrontEnd(pool_mgd=True, mgd_gamma=0.9, mgd_alpha=0.6),
    FrontEnd(pictures=("mgd",), mgd_gamma=0.2),
]


@pytest.mark.parametrize("front_end", [*FRONT_ENDS, GROUP_DELAY])
def test_features_of_silence_are_finite(front_end):
    with np.errstate(over="raise", divide="raise", invalid="raise"):
        silent = features(np.zeros(8000), 16_000, front_end)
    assert silent.dtype == np.float32
    assert np.isfinite(silent).all()


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("gain", [1e-4, 0.3, 32_768])
def test_features_independent_of_level(speech, front_end, gain):
    differences = np.abs(
        features(speech * gain, 16_000, front_end) - features(speech, 16_000, front_end)
    )
    assert np.quantile(differences, 0.999) < 0.01


def test_centred_min_max_is_affine(speech):
    uncentred, centred = (
        FrontEnd(scaling=s).compute_features(speech) for s in ("min_max", "centred_min_max")
    )
    assert (centred.min(), centred.max()) == (-2.5, 2.5)
    assert np.corrcoef(uncentred.ravel(), centred.ravel())[0, 1] == pytest.approx(1)


def test_comb2_concatenates_comb1_channels(speech):
    comb1 = features(speech, 16_000, FrontEnd(layout="comb1"))
    comb2 = features(speech, 16_000, FrontEnd(layout="comb2"))
    assert comb1.shape == (1 + (len(speech) - 512) // 320, 64, 2)
    np.testing.assert_array_equal(comb2[..., 0], np.concatenate([comb1[..., 0], comb1[..., 1]]))


def test_used_bands_selects_rows(speech):
    front_end = FrontEnd(used_bands={"magnitude": ((40, 42), (0, 1)), "mgd": ((8, 10),)})
    used, expected = features(speech, 16_000, front_end), features(speech, 16_000)
    assert used.shape == front_end.get_feature_shape(len(expected))
    np.testing.assert_allclose(used[..., 0], expected[:, [0, 1, 40, 41, 42], 0], atol=1e-6)
    np.testing.assert_allclose(used[..., 1], np.pad(expected[:, 8:11, 1], ((0, 0), (0, 2))))


def test_features_tone_mel_band():
    def find_peak_band(hz):
        tone = np.sin(2 * np.pi * hz * np.arange(4000) / 16_000)
        return features(tone, 16_000)[0, :, 0].argmax()

    mel = np.log1p(np.array([31.25, 300, 1000, 5000, 8000]) / 700)
    expected = 65 * (mel[1:4] - mel[0]) / (mel[4] - mel[0]) - 1
    np.testing.assert_allclose([find_peak_band(hz) for hz in (300, 1000, 5000)], expected, atol=0.7)


def analyse_blocks(front_end, blocks):
    buffer = FrameBuffer(front_end)
    for block in blocks:
        buffer.append(block)
    return buffer.spectra


def test_frame_buffer_equals_analyse(speech):
    cuts = np.sort(np.random.default_rng(0).integers(len(speech), size=60))
    in_blocks = analyse_blocks(FrontEnd(), np.split(speech, cuts))
    np.testing.assert_allclose(in_blocks, FrontEnd().analyse(speech), rtol=1e-3, atol=1e-12)


@pytest.mark.parametrize("setting", [{"hop_ms": 50}, {"mgd_alpha": 0}, {"mel_bands": 900}])
def test_front_end_invalid_setting(setting):
    with pytest.raises(
        EdgeSerError, match="{} must .*, not {}".format(*next(iter(setting.items())))
    ):
        FrontEnd(**setting)


@pytest.mark.parametrize("seed", range(30))
def test_features_random_front_end_independent_of_level_and_blocks(speech, seed):
    rng = np.random.default_rng(seed)
    window_ms = rng.uniform(16, 100)
    front_end = FrontEnd(
        window_ms=window_ms,
        hop_ms=window_ms * rng.uniform(0.2, 1),
        remove_dc=rng.random() < 0.5,
        pictures=("magnitude", "mgd")[:: rng.choice([1, -1])],
        layout=rng.choice(["comb1", "comb2"]),
        max_hz=rng.uniform(4000, 8000),
        mel_bands=rng.choice([None, 24, 40]),
        pool_mgd=rng.random() < 0.5,
        mgd_alpha=rng.uniform(0.2, 1),
        mgd_gamma=rng.uniform(0.3, 0.7),
    )
    samples = speech[: rng.integers(4000, len(speech))]
    samples = samples + rng.normal(0, 1e-3, len(samples)).astype(np.float32)
    expected = front_end.compute_features(samples)
    assert expected.shape == front_end.get_feature_shape(front_end.count_frames(len(samples)))
    assert np.isfinite(expected).all()
    gain = np.float32(10 ** rng.uniform(-3, 3))
    blocks = np.split(samples * gain, np.sort(rng.integers(len(samples), size=20)))
    in_blocks = front_end.normalise(analyse_blocks(front_end, blocks))
    assert np.abs(in_blocks - expected).mean() < 1e-3


@pytest.mark.parametrize("front_end", [FrontEnd(), FrontEnd(mel_bands=None, window_ms=25)])
def test_features_independent_of_dc_offset(speech, front_end):
    samples = speech + np.random.default_rng(0).normal(0, 1e-4, len(speech))
    differences = np.abs(
        front_end.compute_features(samples + 0.4) - front_end.compute_features(samples)
    )
    assert np.quantile(differences, 0.999) < 0.01
