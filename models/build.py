"""Build both shipped models, and write them into this checkout. Run it again to resume."""

import argparse
import dataclasses
import logging
import shutil
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ
from edge_ser.audio.activity import trim_silence
from edge_ser.commands import parse_positive_int
from edge_ser.data import Clip, read_clips
from edge_ser.inference.interpreter import Network
from edge_ser.inference.model import SHIPPED_MODELS
from edge_ser.inference.model_file import ModelFile
from edge_ser.inference.stages import VOICE
from edge_ser.support.atomic_write import write_atomically
from edge_ser_convert.conversion import convert
from edge_ser_convert.stem import STEM_OUTPUT, convert_stem
from edge_ser_train.data import shipped_corpora
from edge_ser_train.data.cache import CachedAudio, compute_cache_key
from edge_ser_train.data.splits import Dataset, NoiseKinds, split_clips, split_noise
from edge_ser_train.networks.stem import STEM, Stem
from edge_ser_train.pipeline import train
from edge_ser_train.pretraining import loading
from edge_ser_train.pretraining.config import DistillationConfig
from edge_ser_train.recipe import Recipe, load_recipe
from edge_ser_train.run_directory import SHIPPED_RUNS, Run, save_json
from edge_ser_train.sounds.sources import RECIPE_PATH
from models import distilled_weights, sound_head, voice_head
from models.examples import write_examples

_STANDARDISATION_CLIPS = 600
_STANDARDISATION_S = 4
_GENERATED_NOISE_CLIPS = 200
_DATA_RECIPE = load_recipe("shipped-data")


@dataclasses.dataclass(frozen=True)
class Build:
    """The steps of the build, whose caches are keyed by their inputs."""

    corpora: Path
    work_directory: Path
    distilled_directory: Path
    workers: int

    @cached_property
    def clips(self) -> list[Clip]:
        directories = shipped_corpora.link_speech_directories(self.corpora, self.work_directory)
        return [clip for directory in directories for clip in read_clips(directory)]

    @cached_property
    def dataset(self) -> Dataset:
        return split_clips(self.clips, _DATA_RECIPE)

    @cached_property
    def noise_directories(self) -> list[Path]:
        return shipped_corpora.link_noise_directories(self.corpora, self.work_directory)

    @cached_property
    def noise(self) -> tuple[NoiseKinds, NoiseKinds]:
        """The kinds for training, and those for validation."""
        return split_noise(self.noise_directories, _DATA_RECIPE)

    def distil(self) -> None:
        """Train the stem and the FCNN from step 0, into `distilled_directory`."""
        from edge_ser_train.pretraining.distillation import distil_networks

        labels, english = self.dataset.labels, read_clips(self.corpora / "CommonVoiceEnglish")
        recordings = [
            *loading.iter_speech(self.dataset.training, labels, ["emospeech"]),
            *loading.iter_speech(
                [dataclasses.replace(c, corpus="english") for c in english], labels
            ),
            *loading.iter_noise(self.noise[0], _DATA_RECIPE.augmentation),
            *loading.iter_generated_noise(_GENERATED_NOISE_CLIPS),
        ]
        self.distilled_directory.mkdir(exist_ok=True)
        for name, student in distil_networks(recordings, len(labels), DistillationConfig()).items():
            arrays = {key: values.numpy() for key, values in student.export_weights().items()}
            distilled_weights.save_distilled(self.distilled_directory / f"{name}.npz", arrays)

    def train_fcnn(self) -> Run:
        """Train the FCNN's `speech` and `vocal` outputs, with its emotions held as they are."""
        weights = distilled_weights.load_distilled(self.distilled_directory / "fcnn.npz")
        return self._train_run(load_recipe("shipped"), distilled_weights.map_fcnn_weights(weights))

    def convert_stem(self) -> dict[str, np.ndarray]:
        """Put the stem into the base model, and return the classifier's weights on its outputs."""
        weights = distilled_weights.load_distilled(self.distilled_directory / "stem.npz")
        clips = self.dataset.training[:: len(self.dataset.training) // _STANDARDISATION_CLIPS]
        speech = [trim_silence(CachedAudio.from_source(clip).read()) for clip in clips]
        speech = [samples[: _STANDARDISATION_S * SAMPLE_RATE_HZ] for samples in speech]
        stem = convert_stem(weights, speech)
        self._write_base_model(_read_model(SHIPPED_MODELS["edge"]), stem.flatbuffer)
        network = Network(stem.flatbuffer)
        pooled = [network(STEM.compute_features(x))[STEM_OUTPUT].mean(axis=0) for x in speech]
        return distilled_weights.map_classifier_weights(
            weights, stem.mean, stem.deviation, np.array(pooled)
        )

    def train_emotion_head(self, classifier: dict[str, np.ndarray]) -> Run:
        return self._train_run(self._load_head_recipe("shipped-full"), classifier)

    def train_sound_head(self) -> bytes:
        recipe = self._load_head_recipe(RECIPE_PATH)
        return sound_head.train_and_export(
            recipe, self.corpora, self.dataset, self.noise[0], self.workers
        )

    def convert_fcnn(self, run: Run) -> ModelFile:
        return self._convert_run(run, "edge")

    def assemble_full(self, edge: ModelFile, run: Run, sounds: bytes, new_voice: bool) -> ModelFile:
        """Join the FCNN, the stem and the heads. Unless `new_voice`, the voice head stays."""
        self._write_base_model(edge, _read_model(self._base_model_path).stages["stem"])
        full = self._convert_run(run, "full")
        if new_voice:
            full = voice_head.train_voice_head(
                full, self.dataset, self.noise[0], self.work_directory
            )
        else:
            shipped = _read_model(SHIPPED_MODELS["full"])
            threshold = shipped.metadata.voice_threshold
            full = voice_head.add_voice_head(full, shipped.stages[VOICE], threshold)
        stem, noise = Stem(self._base_model_path), self.noise[1]
        return sound_head.add_sound_head(full, stem, sounds, self.corpora, self.dataset, noise)

    def install_model(self, name: str, file: ModelFile, run: Run) -> None:
        """Write a model into the package, with what fine-tuning and `convert edge` need."""
        write_atomically(SHIPPED_MODELS[name], file.to_bytes())
        shipped, recipe, summary = SHIPPED_RUNS[name], run.load_recipe(), run.load_summary()
        text = run.recipe_path.read_text().replace(str(self._base_model_path), "full")
        shipped.recipe_path.write_text(text)
        if stem_id := run.load_stem_id():
            save_json(shipped.split_path, {"stem": stem_id})
        metadata = dataclasses.replace(summary.metadata, decision=file.metadata.decision)
        save_json(shipped.summary_path, dataclasses.replace(summary, metadata=metadata))
        distilled_weights.save_distilled(shipped.weights_path, dict(np.load(run.weights_path)))
        music = self.corpora / "superpowers"
        write_examples(recipe, SHIPPED_MODELS[name], self.dataset, music, shipped.validation_path)

    @property
    def _base_model_path(self) -> Path:
        return self.work_directory / "base.tflite"

    def _write_base_model(self, edge: ModelFile, stem: bytes) -> None:
        write_atomically(self._base_model_path, edge.with_stage("stem", STEM, stem).to_bytes())

    def _load_head_recipe(self, name_or_path: str | Path) -> Recipe:
        recipe = load_recipe(name_or_path)
        network = dataclasses.replace(recipe.network, stem_from=str(self._base_model_path))
        return dataclasses.replace(recipe, network=network)

    def _train_run(self, recipe: Recipe, pretrained: dict[str, np.ndarray]) -> Run:
        checksums = [zlib.crc32(values.tobytes()) for values in pretrained.values()]
        key = compute_cache_key(recipe, checksums, self.noise)
        run = Run(self.work_directory / f"{recipe.network.kind}-{key[:8]}")
        train(
            recipe, self.clips, run.directory, self.noise_directories,
            workers=self.workers, pretrained_weights=pretrained,
        )  # fmt: skip
        return run

    def _convert_run(self, run: Run, name: str) -> ModelFile:
        logging.info(convert(run, path := self.work_directory / f"{name}.tflite", "int8", None))
        return _read_model(path)


def _read_model(path: Path) -> ModelFile:
    return ModelFile.from_bytes(path.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser("python -m models.build", description=__doc__)
    add = parser.add_argument
    add("corpora", type=Path, help="the directory of the corpora that the model card lists")
    add("work", type=Path, help="a directory for the runs")
    add("--from-scratch", action="store_true", help="also distil, and train the voice head")
    add("--workers", type=parse_positive_int, default=0, help="processes that prepare batches")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    (work_directory := arguments.work.resolve()).mkdir(parents=True, exist_ok=True)
    committed = distilled_weights.DISTILLED_DIRECTORY
    distilled = work_directory / "distilled" if arguments.from_scratch else committed
    build = Build(arguments.corpora.resolve(), work_directory, distilled, arguments.workers)
    if not (distilled / "fcnn.npz").exists():
        build.distil()
    edge_run, full_run = build.train_fcnn(), build.train_emotion_head(build.convert_stem())
    edge = build.convert_fcnn(edge_run)
    full = build.assemble_full(edge, full_run, build.train_sound_head(), arguments.from_scratch)
    build.install_model("edge", edge, edge_run)
    build.install_model("full", full, full_run)
    if arguments.from_scratch:
        shutil.copytree(distilled, committed, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
