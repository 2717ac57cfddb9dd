import itertools
import json
import re
from collections import Counter
from dataclasses import make_dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
import soundfile

from edge_ser import audio
from edge_ser.data import Clip, read_clips
from edge_ser.errors import EdgeSerError
from edge_ser_train.recipe import Recipe, load_recipe
from edge_ser_train.studies.grid import Grid
from edge_ser_train.studies.noise import claims, folds
from edge_ser_train.studies.noise.attention import compute_auc
from edge_ser_train.studies.noise.chosen_on_test import ChosenOnTest
from edge_ser_train.studies.noise.page import write_page
from edge_ser_train.studies.noise.plan import BUILT_IN_GRID, Search, load_plan
from edge_ser_train.studies.noise.results import Results, collect_results
from edge_ser_train.studies.noise.search import search_architectures
from edge_ser_train.studies.noise.study import Study
from generated import write_noise, write_utterance

TINY_GRID = """
conditions: {noises: [white, rain], snrs_db: [10, 20]}
corpora:
  emodb: {emotions: [sad, angry], folds: 3}
variants:
  paper:
    changes:
      network: {width: 2, maps: 2, kernel: 2}
      fitting: {steps: 2, batch_size: 2, crop_s: [0.4, 0.4]}
    window_ms: 50
    pretraining: {corpora: [ravdess]}
    search: {trials: 1, steps: 1, choices: {network.dropout: [0.1, 0.2]}}
    probes_attention: yes
    also_chosen_on_test: yes
parts:
  first: {variants: [paper], corpora: [emodb], folds: 1}
  all: {variants: [paper], corpora: [emodb]}
"""


@pytest.fixture(scope="module")
def plan():
    return load_plan(BUILT_IN_GRID)


@pytest.fixture(scope="module")
def study(plan, data):
    others = [Clip(Path(f"{name}.wav"), "sad", name) for name in ("cremad", "nemo")]
    clips = read_clips(data / "emodb") + read_clips(data / "ravdess") + others
    return Study(plan, clips, data / "noise/train", data / "noise/test")


@pytest.mark.parametrize("protocol", ["random", "speaker"])
@pytest.mark.parametrize(("corpus", "count"), [("emodb", 535), ("ravdess", 576)])
def test_create_job_tests_each_clip_once(study, corpus, count, protocol):
    tested = Counter()
    for experiment in study.plan.list_experiments():
        if (experiment.corpus, experiment.protocol, experiment.variant.name) == (
            corpus,
            protocol,
            "edge",
        ):
            fold = study.create_job(experiment).function.__self__
            tested.update(clip.path for clip in fold.test_clips)
            paths = [clip.path for clip in fold.training_clips + fold.test_clips]
            assert len(set(paths)) == len(paths)
            assert sum(corpus == "emodb" or p.stem.split("-")[3] == "02" for p in paths) == count
            shared = {c.speaker for c in fold.training_clips} & {c.speaker for c in fold.test_clips}
            assert bool(shared) == (protocol == "random")
    assert Counter(tested.values()) == {1: count}


@pytest.mark.parametrize(
    ("name", "clips", "steps"),
    [
        ("ravdess/random/paper/fold1", 576, 3000),
        ("ravdess/speaker/paper/fold1", 576, 1200),
        ("emodb/random/edge/fold1", 535, 700),
        ("ravdess/random/edge/fold1", 2 * 576, 700),
        ("ravdess/speaker/edge/fold1", 2 * 576 - 5 * 24, 700),  # Less five held-out actors.
    ],
)
def test_create_job_clips_and_steps(study, name, clips, steps):
    (experiment,) = (
        experiment for experiment in study.plan.list_experiments() if experiment.name == name
    )
    fold = study.create_job(experiment).function.__self__
    assert (len(fold.training_clips + fold.test_clips), fold.recipe.fitting.steps) == (clips, steps)


def test_speaker_steps_exclude_pretraining(tmp_path):
    text = TINY_GRID.replace("window_ms: 50", "speaker_steps: 1")
    (path := tmp_path / "grid.yaml").write_text(text.replace("folds: 1", "protocols: [speaker]"))
    speaker, random = (part[0] for part in load_plan(path).parts.values())
    assert (speaker.recipe.fitting.steps, random.recipe.fitting.steps) == (1, 2)
    assert speaker.variant == random.variant


def test_job_key_independent_of_paths(study, tmp_path):
    moved = [
        Clip(tmp_path / f"{c.path.stem}.wav", c.label, c.corpus, c.speaker, c.sex)
        for c in reversed(study.clips)
    ]
    relocated = Study(study.plan, moved, study.noise_directory, study.test_noise_directory)
    smaller = Study(study.plan, moved[:-1], study.noise_directory, study.test_noise_directory)
    for experiment in (study.plan.parts["paper"][0], study.plan.parts["edge"][0]):
        assert (
            relocated.create_job(experiment).key
            == study.create_job(experiment).key
            != smaller.create_job(experiment).key
        )


def test_committed_results_match_built_in_grid(study, tmp_path):
    """A change to a built-in recipe must be undone in the grid, or the jobs be run again."""
    grid = Grid(Path(__file__).parents[3] / "benchmarks/results/noise-study", tmp_path)
    # The pretraining's key needs corpora that the tests don't have.
    experiments = [
        experiment
        for experiment in study.plan.list_experiments()
        if not experiment.variant.method.pretraining
    ]
    assert [
        experiment.name
        for experiment in experiments
        if not grid.is_finished(study.create_job(experiment))
    ] == []


def test_job_key_ignores_new_default_field(study):
    experiment = study.plan.parts["paper"][0]
    extended = make_dataclass("Grown", [("later", int, 0)], bases=(Recipe,), frozen=True)
    recipe = experiment.variant.recipe
    original, unused, used = (
        study._describe_training(variant, [])
        for variant in (recipe, extended(**vars(recipe)), extended(**vars(recipe), later=1))
    )
    assert original == unused != used


def test_validate_inputs_reports_missing_data(study, data):
    experiments = study.plan.list_experiments(["ladder"])
    with pytest.raises(EdgeSerError, match="needs the corpus emodb"):
        Study(study.plan, [], study.noise_directory, study.test_noise_directory).validate_inputs(
            experiments
        )
    with pytest.raises(EdgeSerError, match="no noise of the kind air_conditioner"):
        Study(study.plan, study.clips, data / "noise/test", data / "noise/train").validate_inputs(
            experiments
        )
    with pytest.raises(EdgeSerError, match="in both --noise and --test-noise"):
        Study(study.plan, study.clips, data / "noise", data / "noise/test").validate_inputs(
            experiments
        )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[ravdess]", "[emodb]", "emodb has test clips"),
        ("width: 2", "widht: 2", "variants.paper: unknown key 'network.widht'"),
        ("[0.1, 0.2]", "[0.1, 2]", "variants.paper.search: .*dropout"),
        ("kernel: 2", "attention: no", "probes_attention needs"),
        ("[paper]", "[papr]", "'papr' is not one of paper"),
        ("folds: 3", "fold: 3", "corpora.emodb: unknown key 'fold'"),
        ("window_ms: 50", "speaker_steps: 0", "variants.paper: .*speaker_steps"),
        ("[10, 20]", "[10, 10]", "each SNR once"),
    ],
)
def test_load_plan_rejects_invalid_grid(tmp_path, old, new, message):
    (path := tmp_path / "grid.yaml").write_text(TINY_GRID.replace(old, new))
    with pytest.raises(EdgeSerError, match=message):
        load_plan(path)


def test_preprocess_clip_trims_and_normalises(speech, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.pad(speech / 10, 16_000), 16_000)
    samples = audio.read_audio(
        folds.preprocess_clip(Clip(tmp_path / "quiet.wav", "sad", "mine")).path
    )
    assert len(speech) / 2 < len(samples) <= len(speech)
    assert np.abs(samples).max() == pytest.approx(1, abs=1e-3)


def test_search_architectures_deterministic():
    search = Search(8, 5, {"network.width": ("4", "8"), "network.kernel": ("3", "6")})

    def score(recipe, _):
        assert recipe.fitting.steps == 5
        return recipe.network.width - recipe.network.kernel

    trials = search_architectures(load_recipe("paper"), search, score)
    assert trials[0].choices == {"network.width": "8", "network.kernel": "3"}
    assert trials == search_architectures(load_recipe("paper"), search, score)


def test_chosen_on_test_persists_across_resume(study, tmp_path):
    fold = study.create_job(study.plan.list_experiments()[0]).function.__self__
    clips = [clip for clip in fold.test_clips if clip.label == "sad"][:2]
    for step, answer in enumerate(["happy", "sad", "angry"]):
        logits = np.tile(np.array(fold.recipe.emotions) == answer, (2 * len(clips), 1))
        model = SimpleNamespace(
            predict_pooled=lambda _, logits=logits: SimpleNamespace(logits=logits),
            network=SimpleNamespace(weights=[]),
        )
        test_selector = ChosenOnTest(fold.recipe, clips, tmp_path)
        test_selector(model, {"step": step})
    assert test_selector.step == 1


@pytest.mark.parametrize(("scores", "seeds"), [([60], [0]), ([14.3, 60], [0, 1])])
def test_fold_restarts_only_at_chance(study, tmp_path, monkeypatch, scores, seeds):
    fold = study.create_job(study.plan.parts["ladder"][0]).function.__self__
    trained = []

    def train(recipe, clips, directory, *_, **__):
        trained.append((recipe.seed, directory))
        return SimpleNamespace(score=scores[len(trained) - 1], step=1)

    monkeypatch.setattr("edge_ser_train.studies.noise.fold.train", train)
    monkeypatch.setattr(type(fold), "_evaluate_run", lambda self, run, *_: run.directory)
    result = replace(fold, training_clips=[], test_clips=[]).run(tmp_path)
    assert [seed for seed, _ in trained] == seeds
    assert (result.chosen_on_validation, result.restarts) == (trained[-1][1], seeds[-1])


def test_compute_auc_with_ties():
    assert compute_auc(np.array([3, 2, 2, 1]), np.array([True, True, False, False])) == 87.5


def make_results(plan, wrong_in_noise):
    """Return results for ten clips per emotion, with errors only in noise."""
    finished = {}
    for experiment in plan.list_experiments():
        if experiment.variant.name in wrong_in_noise and experiment.fold <= 3:
            identity = np.eye(len(plan.corpora[experiment.corpus].emotions), dtype=int)
            wrong = wrong_in_noise[experiment.variant.name][experiment.fold - 1]
            noisy = (10 - wrong) * identity + wrong * np.roll(identity, 1, axis=1)
            confusions = np.array(
                [10 * identity, *[noisy] * 60, *[10 * identity[::-1]] * 6]
            ).tolist()
            tested = {"step": 1, "precision": "int8", "confusions": confusions}
            finished[experiment.name] = {
                "chosen_on_validation": tested,
                "chosen_on_test": None,
                "attention": None,
                "trials": [],
                "cpu_s": 1,
            }
    return collect_results(plan, finished)


def test_collect_results_noisy_average(plan):
    row = make_results(plan, {"paper": [6, 7, 8]}).find_row("paper")
    assert (row.clean_accuracy, row.noisy_accuracy) == (100, (100 + 6 * 30) / 7)
    assert row.spread["noisy_accuracy"] == pytest.approx(10 * 6 / 7, abs=0.01)
    assert (row.folds, row.corpus_folds, row.clips) == (3, 10, 210)


def test_write_page_verdicts(plan, tmp_path):
    wrong = {
        "magnitude": [4, 5, 4],
        "magnitude@25ms": [2],
        "paper": [5, 5, 5],
        "phase": [8, 9, 9],
        "comb2": [7, 8, 8],
        "comb1": [9, 5, 8],
    }
    write_page(make_results(plan, wrong), tmp_path / "page.md")
    page = (tmp_path / "page.md").read_text()
    verdicts = dict(re.findall(r"^\| (.+?) \| `.* \| (.+) \|$", page, re.MULTILINE))
    assert verdicts["Magnitude beats phase"] == "held"
    assert verdicts["Magnitude with MGD (comb2) beats magnitude"] == "did not hold"
    assert verdicts["Side by side (comb2) beats channels (comb1)"] == "unclear"
    assert verdicts["MGD beats phase"] == "not run"
    assert "`paper` on emodb falls 14.9 short of our goal of 72" in page
    assert "| 25 ms | 75 ms |" in page
    assert "`emodb/random/mgd`: folds 1, 2, 3" in page
    assert (tmp_path / "images/noise-ladder.png").exists()


def test_built_in_grid_covers_every_claim(plan):
    jobs = Counter(
        (experiment.corpus, experiment.protocol, experiment.variant.name)
        for experiment in plan.list_experiments()
    )
    for claim in claims.CLAIMS + claims.OPEN_IDEAS:
        assert all(jobs["emodb", "random", name] >= 3 for name in claim.added + claim.subtracted)


def test_command_end_to_end(cli, tmp_path):
    (tmp_path / "grid.yaml").write_text(TINY_GRID)
    codes = {"sad": ("T", "04"), "angry": ("W", "05")}
    for label, (speaker, actor) in itertools.product(codes, enumerate(("02", "03", "05", "06"))):
        letter, number = codes[label]
        emodb_name = f"{(10, 11, 12, 14)[speaker]}a02{letter}a.wav"
        write_utterance(tmp_path / "emodb" / emodb_name, label, speaker)
        ravdess_name = f"03-01-{number}-02-01-01-{actor}.wav"
        write_utterance(tmp_path / "ravdess" / ravdess_name, label, speaker, sentence=1)
    write_noise(tmp_path / "test/rain/1.wav", 0)
    write_noise(tmp_path / "clock/1.wav", 1)
    argv = ["study", "noise", "grid.yaml", "--data", "emodb", "--data", "ravdess", "--out", "out"]
    argv += ["--noise", "clock", "--test-noise", "test"]

    first = cli(*argv, "--only", "first", cwd=tmp_path)
    results = json.loads((tmp_path / "out/noise-study.json").read_text())
    validation_selected, test_selected = results["rows"]
    assert (validation_selected["variant"], test_selected["variant"]) == (
        "paper",
        "paper-chosen-on-test",
    )
    assert validation_selected["clips"] == round(
        len(list((tmp_path / "emodb").iterdir())) / 3 + 0.4
    )
    assert validation_selected["by_fold"]["1"]["attention_on_silence"] > 0
    assert list(validation_selected["trials"]["1"][0]["choices"]) == ["network.dropout"]
    assert results["not_run"] == ["emodb/random/paper/fold2", "emodb/random/paper/fold3"]
    images = re.findall(r"\]\((.+)\)", (tmp_path / "out/noise-results.md").read_text())
    assert [(tmp_path / "out" / image).exists() for image in images] == [True] * 5

    out_of_time = cli(*argv, "--hours", "0", cwd=tmp_path, status=1)
    assert "2 of 3 jobs are unfinished" in out_of_time.stderr
    assert out_of_time.stdout == first.stdout


def test_page_matches_committed_results(tmp_path):
    root = Path(__file__).parents[3]
    content = (root / "benchmarks/results/noise-study.json").read_bytes()
    write_page(msgspec.json.decode(content, type=Results), tmp_path / "page.md")
    expected = (root / "docs/studies/noise-results.md").read_text(encoding="utf-8")
    assert (tmp_path / "page.md").read_text(encoding="utf-8") == expected
