"""`edge-ser evaluate`: measure a model on labelled recordings."""

import argparse
import logging
import math
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from edge_ser import __version__, audio
from edge_ser.commands import add_jobs_option, add_model_option, parse_positive_int
from edge_ser.commands.output import drop_empty_columns, print_json, print_table, report_error
from edge_ser.data import Clip, read_and_log_clips
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation import scales
from edge_ser.evaluation.evaluator import SNRS_DB, evaluate, load_noise_sources
from edge_ser.evaluation.metrics import ACCURACY_NAMES
from edge_ser.evaluation.noise import find_noise_files
from edge_ser.evaluation.outcomes import CORRELATIONS, Outcomes, compute_intervals
from edge_ser.evaluation.selection import select_scorable_clips, select_unseen_clips
from edge_ser.inference.metadata import DERIVED_NOTE, Metadata
from edge_ser.recognizer import Recognizer
from edge_ser.support.parallel import compute_max_jobs
from edge_ser.support.tables import Row, write_csv
from edge_ser.support.text import escape_unprintable

_BYTES_PER_CLIP_S = 400_000  # The speech, its noise, their mix and temporary copies.
_MAX_SPEAKER_ROWS = 40

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a corpus, a directory per emotion, or a CSV")
    noise = parser.add_mutually_exclusive_group().add_argument
    noise("--noise", type=Path, metavar="DIR", help="recordings of noise, a subdirectory per kind")
    noise("--no-noise", action="store_true", help="score clean speech only")
    add("--snr", type=int, nargs="+", default=SNRS_DB, metavar="DB", help="default: 35 to 0")
    add("--rooms", type=Path, metavar="DIR", help="impulse responses, applied before the noise")
    add_model_option(parser)
    add("--all-speakers", action="store_true", help="include speakers that the model trained on")
    scale: dict[str, Any] = {"type": float, "nargs": 2, "metavar": ("LOW", "HIGH")}
    add("--rating-scale", **scale, help="the ends of the scale of DATA's ratings, such as 1 5")
    add("--model-scale", **scale, help="the same for the model (default: its range)")
    add("--limit", type=parse_positive_int, metavar="N", help="take at most N clips, at random")
    add("--json", action="store_true", help="a JSON line for each condition")
    add("--clips", type=Path, metavar="FILE.csv", help="also write the result of every clip")
    add("--plots", type=Path, metavar="DIR", help="also draw a heat map and a confusion matrix")
    add_jobs_option(parser)


def run(arguments: argparse.Namespace) -> int:
    _validate_arguments(arguments)
    recognizer = Recognizer(arguments.model)
    metadata = recognizer.model.metadata
    clips = select_scorable_clips(read_and_log_clips([arguments.data]), metadata)
    clips, mismatched = _align_scales(clips, metadata, arguments)
    clips = select_unseen_clips(clips, metadata, arguments.all_speakers)
    indices = np.random.default_rng(0).permutation(len(clips))[: arguments.limit]
    clips = [clips[index] for index in sorted(indices)]
    if arguments.plots and not any(clip.label in recognizer.labels for clip in clips):
        raise EdgeSerError("--plots draws accuracy, and no clip has an emotion of this model")
    _warn_about_derived_attributes(clips, metadata)
    rooms = find_noise_files(arguments.rooms).values() if arguments.rooms else ()
    responses = [audio.read_audio(path) for paths in rooms for path in paths]
    sources = {} if arguments.no_noise else load_noise_sources(arguments.noise)
    jobs = arguments.jobs or compute_max_jobs(_BYTES_PER_CLIP_S * _measure_largest_clip_s(clips))
    outcomes = evaluate(recognizer, clips, sources, arguments.snr, responses, report_error, jobs)

    rows = [_mask_ccc(condition.compute_metrics(), mismatched) for condition in outcomes]
    if arguments.json:
        provenance = {"model_id": recognizer.model.id, "version": __version__}
        for row, condition, bounds in zip(rows, outcomes, compute_intervals(outcomes), strict=True):
            speakers, intervals = condition.compute_speaker_metrics(), _mask_ccc(bounds, mismatched)
            print_json(row | {"speakers": speakers, "intervals": intervals} | provenance)
    else:
        _print_tables(rows, outcomes[0])
    if arguments.clips:
        with arguments.clips.open("w", encoding="utf-8", newline="") as file:
            write_csv((row for condition in outcomes for row in condition.iter_clip_rows()), file)
    if arguments.plots and outcomes[0].labelled_rows:
        _save_plots(outcomes, list(sources), arguments.snr, arguments.plots)
    return 0 if len(outcomes[0].clips) == len(clips) else 1


def _validate_arguments(arguments: argparse.Namespace) -> None:
    """Fail before the evaluation on a bad value, a missing extra or an unwritable output."""
    if any(abs(snr_db) > 100 for snr_db in arguments.snr):
        raise EdgeSerError(f"--snr must be from -100 to 100, not {max(arguments.snr, key=abs)}")
    for option, ends in ("rating", arguments.rating_scale), ("model", arguments.model_scale):
        if ends and not 0 < abs(ends[1] - ends[0]) < math.inf:
            raise EdgeSerError(
                f"--{option}-scale needs two different numbers, not {ends[0]:g} and {ends[1]:g}"
            )
    if arguments.plots:
        import_module("edge_ser.evaluation.plots")
        arguments.plots.mkdir(parents=True, exist_ok=True)
    if arguments.clips:
        if arguments.clips.resolve() == arguments.data.resolve():
            raise EdgeSerError(f"{arguments.clips}: is the data; give --clips another name")
        arguments.clips.touch()


def _align_scales(
    clips: list[Clip], metadata: Metadata, arguments: argparse.Namespace
) -> tuple[list[Clip], list[str]]:
    """Return the clips with ratings on the model's scale, and the attributes that may not be."""
    model_ranges = {
        name: arguments.model_scale or (scale.lowest, scale.highest)
        for name, scale in zip(metadata.attributes, metadata.attribute_scales, strict=True)
    }
    if arguments.rating_scale:
        return scales.rescale_ratings(clips, arguments.rating_scale, model_ranges), []
    mismatched = []
    for name, model_range in model_ranges.items():
        rating_range = scales.get_rating_range(clips, name)
        if rating_range and not scales.is_same_scale(rating_range, model_range):
            mismatched.append(name)
            log.warning(
                "the model gives %s from %g to %g, but the ratings run from %.3g to %.3g; "
                "for a CCC, give the ends of their scale with --rating-scale LOW HIGH",
                *(name, *model_range, *rating_range),
            )
    return clips, mismatched


def _mask_ccc(row: dict[str, Any], attributes: list[str]) -> dict[str, Any]:
    ccc = {name: None if name in attributes else value for name, value in row["ccc"].items()}
    return row | {"ccc": ccc}


def _warn_about_derived_attributes(clips: list[Clip], metadata: Metadata) -> None:
    rated = [clip for clip in clips if clip.attributes.keys() & metadata.attributes]
    if any(clip.attributes_are_derived for clip in rated):
        log.warning("these clips' attributes are derived from votes, not rated; so is their CCC")
    elif rated and metadata.attributes_are_derived:
        log.warning(DERIVED_NOTE)
    elif rated and metadata.emotion_coordinates:
        log.warning("this model's attributes follow from its emotion scores, and not from ratings")


def _measure_largest_clip_s(clips: list[Clip]) -> float:
    paths = [clip.path for clip in clips if clip.path.is_file()]
    return audio.measure_duration_s(max(paths, key=lambda p: p.stat().st_size)) if paths else 0


def _print_tables(rows: list[dict[str, Any]], clean: Outcomes) -> None:
    print_table(drop_empty_columns([_to_table_row(row) for row in rows]))
    if not clean.labelled_rows:
        return
    emotions = list(rows[0]["f1"]) if len(rows[0]["f1"]) > 1 else clean.labels
    print("\nlabel_*: percent correct as reported, where `uncertain` and `no_speech` are errors.")
    print(f"forced_*: if the best of {escape_unprintable(', '.join(emotions))} must be chosen.")
    speakers = clean.compute_speaker_metrics()
    if len(speakers) > _MAX_SPEAKER_ROWS:
        print(f"--json has a breakdown for each of the {len(speakers)} speakers.")
    elif len(speakers) > 1:
        print("\nClean speech, by speaker:")
        print_table([_to_table_row({"speaker": name} | row) for name, row in speakers.items()])


def _to_table_row(metrics: Row) -> Row:
    row: dict[str, Any] = {}
    for key, value in metrics.items():
        column = f"forced_{key}" if key in (*ACCURACY_NAMES, "f1") else key
        if key in ("f1", *CORRELATIONS):
            row |= {f"{column}_{name}": each for name, each in value.items()}
        else:
            row[column] = value
    return row


def _save_plots(
    outcomes: list[Outcomes], kinds: list[str], snrs_db: list[int], directory: Path
) -> None:
    from edge_ser.evaluation import plots

    clean, *noisy = (condition.compute_metrics()["unweighted_accuracy"] for condition in outcomes)
    if noisy:
        plots.draw_heat_map(
            np.reshape(noisy, (len(kinds), len(snrs_db))),
            kinds,
            [f"{snr_db} dB" for snr_db in snrs_db],
            title=f"Unweighted accuracy (%), forced choice\nclean: {clean:.0f}",
        ).savefig(directory / "accuracy.png")
    plots.draw_confusion_matrix(
        outcomes[0].confusion, outcomes[0].labels, "Clean speech, forced choice"
    ).savefig(directory / "confusion.png")
