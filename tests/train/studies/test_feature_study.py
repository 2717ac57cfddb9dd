import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from edge_ser import EdgeSerError, FrontEnd
from edge_ser.commands.cli import main
from edge_ser.data import Clip, read_clips
from edge_ser_train.data.validation import Validation, ValidationRow
from edge_ser_train.recipe import load_recipe
from edge_ser_train.run_directory import Run, save_arrays
from edge_ser_train.studies.features import feature_sets, small_model
from edge_ser_train.studies.features.cross_validation import CrossValidation
from edge_ser_train.studies.features.page import render_page
from edge_ser_train.studies.features.plan import TEST_CONDITIONS, Plan, SmallModel
from edge_ser_train.studies.features.results import (
    Comparison,
    Results,
    build_result_rows,
    find_improved_attributes,
)
from edge_ser_train.studies.features.selection import (
    RANKINGS,
    SELECTIONS,
    Findings,
    ModelSpec,
    rank_features,
    select_features,
)
from edge_ser_train.studies.features.study_data import (
    create_speaker_folds,
    split_radio,
    split_speech,
)
from edge_ser_train.studies.features.trials import Trial, create_trial_recipe, run_trial

ROOT = Path(__file__).parents[3]
FEATURES = ["fragile 1", "robust 1", "useless 1", "fragile 2", "useless 2", "robust 2"]
SMALL = SmallModel(steps=60, batch_size=16, width=8, learning_rate=0.03)


def generate_rows(condition, rng):
    """Fragile features predict arousal best when clean, and robust ones in any condition."""
    errors = {"robust": 0.6, "fragile": 0.1 if condition == "clean" else 5, "useless": 1}
    error = np.array([errors[name.split()[0]] for name in FEATURES])
    is_informative = np.array(["useless" not in name for name in FEATURES])
    for arousal in rng.normal(size=300):
        frames = (
            arousal * is_informative
            + rng.normal(0, error)
            + rng.normal(0, 0.1, (16, len(FEATURES)))
        )
        yield ValidationRow(frames, "planted", condition, ratings=[arousal])


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    for part in ("training", "development", "test"):
        conditions = ["clean"] if part == "training" else ["clean", "10dB"]
        rows = [row for condition in conditions for row in generate_rows(condition, rng)]
        save_arrays(directory / f"{part}.npz", vars(Validation.from_rows(rows, ["arousal"])))
    return lambda specs: {
        spec: small_model.train_and_score(
            directory, list(map(FEATURES.index, spec.features)), spec, SMALL
        )
        for spec in dict.fromkeys(specs)
    }


def test_select_features_finds_robust_features(measure):
    findings = select_features(
        FEATURES, "arousal", Plan(SMALL, coverages=(0.33, 0.66), seeds=2), measure
    )
    assert findings.probes["fragile 1"]["clean"] > findings.probes["robust 1"]["clean"]
    with_all = max(findings.get_scores("all", "test", "10dB"))
    for ranking in RANKINGS:
        assert set(findings.chosen[ranking]) == {"robust 1", "robust 2"}
        assert min(findings.get_scores(ranking, "test", "10dB")) > with_all + 0.2


@pytest.mark.parametrize(("random", "expected"), [((0.3, 0.32), ["valence"]), ((0.48, 0.5), [])])
def test_find_improved_attributes_requires_gain_over_random(random, expected):
    scores = dict.fromkeys(RANKINGS, (0.5, 0.52)) | {"all": (0.4, 0.42), "random": random}
    finals = {
        name: [{part: {"10dB": value} for part in ("development", "test")} for value in values]
        for name, values in scores.items()
    }
    assert find_improved_attributes({"valence": Findings({}, {}, {}, finals)}) == expected


def test_train_and_score_independent_of_previous_model(measure):
    first, other = ModelSpec("arousal", ("robust 1",)), ModelSpec("arousal", ("fragile 1",), seed=3)
    assert measure([first])[first] == measure([other, first])[first]


def test_rank_features_orders():
    scores = {"weak": (0.04, 0.5), "strong": (0.9, 0.45), "both": (0.5, 0.4), "even": (0.1, 0.1)}
    scores["poor"] = 0.5, 0.3
    orders = rank_features(
        {name: {"clean": clean, "10dB": noisy} for name, (clean, noisy) in scores.items()}
    )
    assert orders == {
        "performance": ["strong", "both", "poor", "even", "weak"],
        "robustness": ["even", "both", "poor", "strong", "weak"],
        "joint": ["both", "strong", "even", "poor", "weak"],
    }


def test_select_groups_preserves_values(speech):
    groups, names = feature_sets.create_band_set(FrontEnd()), ["mgd 8-15", "mgd 56-63"]
    columns = [column for name in names for column in groups.columns[name]]
    selected = feature_sets.select_groups(FrontEnd(), names).compute_features(speech)
    assert (len(groups.columns), selected.shape[1:]) == (16, (16, 1))
    np.testing.assert_array_equal(selected[..., 0], groups.extract(speech)[:, columns])


def test_descriptors_clip_out_of_range_samples():
    descriptors = feature_sets.create_descriptor_set()
    (energy,) = descriptors.columns["pcm_RMSenergy_sma"]
    tone = np.sin(np.arange(8000, dtype=np.float32) / 10)
    loud, louder = (descriptors.extract(gain * tone) for gain in (0.9, 1.5))
    assert loud.shape == (pytest.approx(25, abs=3), 65)
    assert louder[:, energy].mean() > loud[:, energy].mean()


@pytest.mark.parametrize("corpus", ["cremad", "mine"])
def test_split_speech_disjoint_speakers(corpus):
    clips = [
        Clip(Path(f"{n}.wav"), "", corpus, str(1001 + n % 10), attributes={"valence": n})
        for n in range(50)
    ]
    dataset, test = split_speech(clips, load_recipe("attributes"), max_clips=100)
    parts = [{clip.speaker for clip in p} for p in (dataset.training, dataset.validation, test)]
    assert list(map(len, parts)) == [7, 1, 2]
    assert len(set.union(*parts)) == 10
    assert corpus == "mine" or parts[2] == {"1002", "1008"}


def test_split_radio_disjoint_recordings(tmp_path):
    for name in ("speech/174-1-0001", "speech/84-1-0001", "music/a", "other/b"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.flac").touch()
    speech_directory, music, recipe = (
        tmp_path / "speech",
        [tmp_path / "music"],
        load_recipe("attributes"),
    )
    radios = split_radio(speech_directory, music, [tmp_path / "other"], recipe)
    names = [[path.stem for path in radio.speech + radio.music] for radio in radios]
    assert names == [["84-1-0001", "a"], ["174-1-0001", "b"]]
    with pytest.raises(EdgeSerError, match="use different recordings"):
        split_radio(speech_directory, music, music, recipe)


@pytest.mark.parametrize(
    ("accuracies", "cost", "verdict"),
    [
        ((51, 52), 100, "better"),
        ((49, 54), 100, "no clear gain"),
        ((49.5, 50), 80, "as good for less"),
        ((48, 50), 50, "worse"),
    ],
)
def test_comparison_verdict(accuracies, cost, verdict):
    trials = {
        "all": [Trial({"clean": 0, "noisy": 50}, 100)] * 2,
        "joint": [Trial({"clean": 99, "noisy": accuracy}, cost) for accuracy in accuracies],
    }
    assert Comparison.from_trials(trials, "joint").verdict == verdict


def test_run_trial_uses_selected_bands(two_speakers, tmp_path):
    base = Run(ROOT / "tests/train/format_1/run").load_recipe()
    recipe, run = create_trial_recipe(base, ["mgd 0-7"], steps=1, seed=1), Run(tmp_path / "run")
    trial = run_trial(recipe, read_clips(two_speakers), [], run.directory)
    assert run.load_summary().metadata.front_end.used_bands == {"mgd": ((0, 7),)}
    assert list(trial.accuracies) == ["clean", "noisy"]
    # In each of a second's 15 steps: patches, shapes, projection, a block, embedding and heads.
    assert trial.multiply_adds_per_s == 15 * (2 * 32 * 32 + 288 * 40 + 40 * 4 + 48 + 32 + 8 * 4)


@pytest.fixture
def argv(two_speakers, tmp_path):
    """The command on six clips of three speakers, with as few models as it allows."""
    paths = sorted(two_speakers.glob("*/*/*"))
    rows = ["path,label,speaker,arousal"]
    for index in range(6):
        (copy := tmp_path / f"{index}.flac").write_bytes(paths[index % 2 * 2].read_bytes())
        rows.append(f"{copy},{['angry', 'neutral'][index % 2]},{index // 2},{7 - index % 2}")
    (tmp_path / "clips.csv").write_text("\n".join(rows))
    (tmp_path / "plan.yaml").write_text("model: {steps: 2, width: 2}\ncoverages: [0.05]\nseeds: 2")
    return [
        *map(str, ("study", "features", tmp_path / "plan.yaml", "--out", tmp_path / "out")),
        *map(str, ("--talk", two_speakers, "--music", paths[0].parent)),
        *map(str, ("--test-music", paths[-1].parent, "--data")),
    ]


def test_command_writes_results_and_resumes(argv, tmp_path, monkeypatch):
    two_groups = FrontEnd(mel_bands=8)
    monkeypatch.setattr(
        feature_sets, "create_descriptor_set", lambda: feature_sets.create_band_set(two_groups)
    )
    argv += [str(tmp_path / "clips.csv"), "--only", "descriptors"]
    assert main(argv) == 0
    rows = json.loads((tmp_path / "out/feature-selection.json").read_text())["rows"]
    assert [(row["selection"], row["condition"]) for row in rows] == [
        (selection, condition) for selection in SELECTIONS for condition in TEST_CONDITIONS
    ]
    assert "derived" not in (tmp_path / "out/feature-results.md").read_text()
    monkeypatch.delattr(small_model, "train_and_score")
    assert main(argv) == 0


def test_create_speaker_folds_tests_each_speaker_once():
    clips = [
        Clip(Path(f"{n}.wav"), "", "mine", str(n % 18), attributes={"valence": n})
        for n in range(90)
    ]
    folds = create_speaker_folds(clips, load_recipe("attributes"), max_clips=100, count=3)
    for dataset, test in folds:
        parts = [{c.speaker for c in p} for p in (dataset.training, dataset.validation, test)]
        assert (list(map(len, parts)), len(set.union(*parts))) == ([9, 3, 6], 18)
    assert sorted(c.path for _, test in folds for c in test) == sorted(c.path for c in clips)


def test_command_folds_with_reference_model(argv, tmp_path, monkeypatch):
    two_groups = FrontEnd(mel_bands=8)
    monkeypatch.setattr(
        feature_sets, "create_descriptor_set", lambda: feature_sets.create_band_set(two_groups)
    )
    with (tmp_path / "clips.csv").open("a") as file:
        file.write("\n0b.flac,angry,3,7\n1b.flac,neutral,3,6")
    for index in "01":
        (tmp_path / f"{index}b.flac").write_bytes((tmp_path / f"{index}.flac").read_bytes())
    model = next(ROOT.glob("tests/**/rated.tflite"))
    assert main([*argv, str(tmp_path / "clips.csv"), "--folds", "2", "--compare", str(model)]) == 0
    content = (tmp_path / "out/feature-selection.json").read_bytes()
    findings = msgspec.json.decode(content, type=CrossValidation)
    assert sorted(name for fold in findings.folds for name in fold.test_speakers) == list("0123")
    assert [list(fold["arousal"]) for fold in findings.references[0].folds] == [
        ["clean", "10dB"]
    ] * 2
    assert findings.references[0].model_id in (tmp_path / "out/feature-results.md").read_text()


def test_command_rejects_unrated_data(argv, two_speakers, capsys):
    assert main([*argv, str(two_speakers)]) == 1
    assert "needs rated clips" in capsys.readouterr().err


def test_folds_page_matches_committed_results():
    content = (ROOT / "benchmarks/results/feature-folds.json").read_bytes()
    text = render_page(msgspec.json.decode(content, type=CrossValidation))
    assert (ROOT / "docs/studies/feature-folds.md").read_text(encoding="utf-8") == text


def test_page_and_rows_match_committed_results():
    content = (ROOT / "benchmarks/results/feature-selection.json").read_bytes()
    results = msgspec.json.decode(content, type=Results)
    assert results.rows == build_result_rows(results.descriptors)
    assert (ROOT / "docs/studies/feature-results.md").read_text(encoding="utf-8") == render_page(
        results
    )
