import pytest

from edge_ser.data import read_clips
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.pretraining import loading
from edge_ser_train.recipe import load_recipe
from generated import write_noise, write_utterance

LABELS = "neutral", "sad", "angry"


@pytest.fixture(autouse=True, scope="package")
def bounded_hub_timeout():
    """The HTTP client overflows on a timeout of weeks, which some package mirrors configure."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 300)
        yield


@pytest.fixture(scope="package")
def recordings(tmp_path_factory):
    """Generated acted and ordinary speech, noise and vocal sounds, through the corpus readers."""
    root = tmp_path_factory.mktemp("pretraining")
    for label in LABELS[1:]:
        for speaker in range(3):
            write_utterance(root / f"acted/{label}/{speaker}/0.wav", label, speaker, speaker)
    for speaker in range(3):
        write_utterance(root / f"ordinary/neutral/{speaker}/0.wav", "sad", 5, speaker)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGE_SER_CACHE", str(root / "cache"))
        clips = read_clips(root / "acted") + read_clips(root / "ordinary")
        kinds = {
            kind: [CachedAudio.from_source(write_noise(root / f"{kind}.wav", seed))]
            for seed, kind in enumerate(("baby", "cafe", "fan"))
        }
        return [
            *loading.iter_speech(clips, LABELS),
            *loading.iter_noise(kinds, load_recipe("shipped-data").augmentation),
            *loading.iter_generated_noise(1),
        ]
