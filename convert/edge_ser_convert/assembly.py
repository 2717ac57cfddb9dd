"""From a converted network to a complete model file: alone, or as the emotion head on a stem."""

import dataclasses
import tempfile
from pathlib import Path

from edge_ser.data.seen import collect_speaker_ids
from edge_ser.inference.metadata import Metadata, Scale, Stage
from edge_ser.inference.model import SHIPPED_MODELS, Model
from edge_ser.inference.model_file import ModelFile
from edge_ser_train.recipe import Recipe

EMOTION_HEAD = "emotion"
DERIVED_ATTRIBUTES = "arousal", "valence"
# Each emotion's coordinates on those two, from -1 to 1, laid out after Russell's circumplex.
EMOTION_COORDINATES = {
    "neutral": (0.0, 0.0),
    "happy": (0.6, 0.9),
    "sad": (-0.6, -0.6),
    "angry": (0.9, -0.8),
    "fearful": (0.5, -0.4),
    "disgusted": (0.1, -0.7),
    "surprised": (0.7, 0.5),
}
_EMOTION_HEAD_FIELDS = (
    "labels", "decision", "attributes", "attributes_are_derived", "attribute_scales",
    "emotion_coordinates",
)  # fmt: skip


def assemble_model(flatbuffer: bytes, metadata: Metadata, recipe: Recipe) -> ModelFile:
    """Return the model file of a converted network.

    An emotion head replaces that of the base model, which provides all the other networks.
    """
    if not (stem := recipe.stem):
        speakers = collect_speaker_ids([], metadata.seen_speakers)
        return ModelFile(flatbuffer, dataclasses.replace(metadata, seen_speakers=speakers))
    base_model = ModelFile.from_bytes(stem.path.read_bytes())
    base = base_model.metadata
    vad_has_labels = _find_vad_labels(base_model) == metadata.labels
    metadata = dataclasses.replace(
        base,  # It keeps the always-on network's front end, and the other heads' fields.
        **{name: getattr(metadata, name) for name in _EMOTION_HEAD_FIELDS},
        gate_share=recipe.network.gate_share if vad_has_labels else 0,
        seen_speakers=collect_speaker_ids([], (*metadata.seen_speakers, *base.seen_speakers)),
        seen_clips=tuple(sorted({*metadata.seen_clips, *base.seen_clips})),
    )
    file = dataclasses.replace(base_model, metadata=_add_derived_attributes(metadata))
    return file.with_stage(EMOTION_HEAD, Stage(stem.output_name), flatbuffer)


def _find_vad_labels(file: ModelFile) -> tuple[str, ...] | None:
    """Return the labels of a `full` model's always-on network, if they are known."""
    if file.metadata.gate_share:
        return file.metadata.labels
    edge = ModelFile.from_bytes(SHIPPED_MODELS["edge"].read_bytes())
    return edge.metadata.labels if edge.network == file.network else None


def load_model(file: ModelFile) -> Model:
    """Make an unsaved model file ready to run."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "model.tflite").write_bytes(file.to_bytes())
        return Model(Path(directory, "model.tflite"))


def _add_derived_attributes(metadata: Metadata) -> Metadata:
    """Derive arousal and valence from the scores, unless it has ratings or custom labels."""
    if metadata.attributes or not set(metadata.labels) <= set(EMOTION_COORDINATES):
        return metadata
    return dataclasses.replace(
        metadata,
        attributes=DERIVED_ATTRIBUTES,
        attribute_scales=(Scale(mean=0, deviation=1, lowest=-1, highest=1),) * 2,
        emotion_coordinates=tuple(EMOTION_COORDINATES[label] for label in metadata.labels),
    )
