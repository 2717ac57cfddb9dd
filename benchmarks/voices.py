"""Speaker identification on test speakers in measured living rooms, into results/voices.json."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from held_out import find_main_event, parse_benchmark_arguments, read_test_clips, stream_samples
from numpy.random import Generator
from results_file import save

from edge_ser import EdgeSerError, Event, Recognizer, Voice, audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.inference.calibration import MIN_SPEECH_S
from edge_ser.inference.model import Model
from edge_ser.inference.voices.identifier import SpeakerIdentifier
from edge_ser.inference.voices.voice import OTHER
from edge_ser_train.voice import trials
from edge_ser_train.voice.trials import Resident, Scores, concatenate_scores

_CORPORA = "emodb", "ravdess", "CREMA-D", "EMOVO", "EmoTale", "AESDD", "LibriSpeech"
_ROOMS = "Arroyo House Living Room", "College House Living Room"
_INTERLEAVED_TELEVISION_CLIPS, _CONSECUTIVE_TELEVISION_CLIPS = 8, 30

Outcome = tuple[str, bool]  # The kind of a trial, and its result.


class EmbeddingCache:
    """Embeds each recording once. A recording is identified by its array, which the cache keeps."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._entries: dict[int, tuple[Floats, Floats]] = {}

    def __call__(self, recordings: list[Floats]) -> Floats:
        added = [samples for samples in recordings if id(samples) not in self._entries]
        for samples, embedding in zip(added, trials.embed(self._model, added), strict=True):
            self._entries[id(samples)] = samples, embedding
        rows = [self._entries[id(samples)][1] for samples in recordings]
        return np.array(rows, np.float32).reshape(-1, self._model.stages.voice_size)


def compute_percent(values: Iterable[Any]) -> float:
    return round(100 * float(np.mean(list(values))), 1)


def try_enrollment(recognizer: Recognizer, name: str, events: Sequence[Event]) -> Voice | None:
    try:
        return recognizer.enroll_talk(name, events)
    except EdgeSerError:
        return None


def score_single_utterances(scores: list[Scores], threshold: float) -> dict[str, Any]:
    """Decide as `predict` does, with one resident enrolled; or two, for the confusions."""
    is_confused = [
        (rival >= threshold) & (rival > np.concatenate([resident.neutral, resident.emotional]))
        for resident in scores
        for rival in resident.same_sex
    ]
    error_rates = {}
    for corpus in dict.fromkeys(resident.corpus for resident in scores):
        members = [resident for resident in scores if resident.corpus == corpus]
        if len(targets := concatenate_scores(members, "emotional")):
            rate = trials.compute_equal_error_rate(
                targets, concatenate_scores(members, "same_studio")
            )
            error_rates[corpus] = compute_percent([rate])
    return {
        "television": compute_percent(concatenate_scores(scores, "television") < threshold),
        "neutral": compute_percent(concatenate_scores(scores, "neutral") >= threshold),
        "emotional": compute_percent(concatenate_scores(scores, "emotional") >= threshold),
        "same_sex_confused": compute_percent(np.concatenate(is_confused)),
        "equal_error_rate": error_rates,
    }


def stream_interleaved_turns(
    recognizer: Recognizer, resident: Resident, television: list[Floats], rng: Generator
) -> Iterator[Outcome]:
    """Stream a resident and the television in random order; yield whether each turn is correct."""
    kinds = {"neutral": resident.neutral, "emotional": resident.emotional, "television": television}
    turns = [(kind, samples) for kind, recordings in kinds.items() for samples in recordings]
    turns = [turns[index] for index in rng.permutation(len(turns))]
    events = stream_samples(recognizer, trials.join_with_pauses(samples for _, samples in turns))
    start_s = 0.0
    for kind, samples in turns:
        event = find_main_event(events, start_s, end_s := start_s + len(samples) / SAMPLE_RATE_HZ)
        yield kind, (event is not None and event.speaker != OTHER) == (kind != "television")
        start_s = end_s + trials.PAUSE_S


def identify_consecutive_turns(
    identifier: SpeakerIdentifier, kind: str, recordings: list[Floats], embeddings: Floats
) -> Iterator[Outcome]:
    """Identify turns of one kind in a row, as a stream does; yield whether each is correct."""
    time_s = 0.0
    for samples, embedding in zip(recordings, embeddings, strict=True):
        time_s += len(samples) / SAMPLE_RATE_HZ + trials.PAUSE_S
        identifier.expire_turns(time_s)
        yield kind, (identifier.identify(embedding) != OTHER) == (kind != "television")
        identifier.add_turn(embedding, time_s)


def try_enrollments(
    recognizer: Recognizer, residents: list[Resident], speech: list[list[Event]]
) -> Iterator[Outcome]:
    """Yield whether each enrolment is rejected. Each has enough speech; pairs share a corpus."""
    voices = [try_enrollment(recognizer, "Ann", events) for events in speech]
    for resident, events, voice in zip(residents, speech, voices, strict=True):
        if round(sum(event.end_s - event.start_s for event in events)) >= MIN_SPEECH_S:
            is_reader = resident.clip.corpus == "librispeech"
            yield "one_reader" if is_reader else "one_actor", voice is None
    for first, second in itertools.combinations(range(len(speech)), 2):
        is_same_corpus = residents[first].clip.corpus == residents[second].clip.corpus
        if (voice := voices[first]) and voices[second] and is_same_corpus:
            yield (
                "two_voices",
                not try_enrollment(recognizer, "Ann", speech[first] + speech[second]),
            )
            household = Recognizer(recognizer.model, voices=[voice])
            yield "second_person", not try_enrollment(household, "Bob", speech[second])


def summarize_outcomes(outcomes: list[Outcome]) -> dict[str, dict[str, float]]:
    by_kind = defaultdict(list)
    for kind, result in sorted(outcomes):
        by_kind[kind].append(result)
    return {k: {"count": len(v), "percent": compute_percent(v)} for k, v in by_kind.items()}


def main() -> None:
    recognizer, corpora = parse_benchmark_arguments(__doc__)
    model, rng = recognizer.model, np.random.default_rng(0)
    clips = read_test_clips(corpora, *_CORPORA)
    responses = audio.find_recordings(corpora / "IR-Library")
    stream_enrollment = partial(stream_samples, recognizer.for_enrollment())

    scores: list[Scores] = []
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for name in _ROOMS:
        room = trials.Room([audio.read_audio(p) for p in responses if p.name.startswith(name)])
        residents = room.simulate_residents(clips, rng)
        programme = trials.sample_programme(clips, rng)
        television, embed = room.simulate_television(programme, rng), EmbeddingCache(model)
        scores += trials.score_room(embed, residents, programme, television)
        speech = [
            stream_enrollment(trials.join_with_pauses(r.enrollment_speech)) for r in residents
        ]
        outcomes["enrollments_rejected"] += try_enrollments(recognizer, residents, speech)
        for resident, events in zip(residents, speech, strict=True):
            if not (voice := try_enrollment(recognizer, "Ann", events)):
                continue
            indices = np.flatnonzero([clip.corpus != resident.clip.corpus for clip in programme])
            broadcast = [television[index] for index in rng.permutation(indices)]
            outcomes["interleaved_correct"] += stream_interleaved_turns(
                Recognizer(model, voices=[voice]),
                resident,
                broadcast[:_INTERLEAVED_TELEVISION_CLIPS],
                rng,
            )
            for kind, recordings in {
                "emotional": resident.emotional,
                "television": broadcast[:_CONSECUTIVE_TELEVISION_CLIPS],
            }.items():
                outcomes["consecutive_correct"] += identify_consecutive_turns(
                    SpeakerIdentifier(model, [voice]), kind, recordings, embed(recordings)
                )
    metrics = {
        "model": model.id,
        "voice_head": model.voice_head_id,
        "speakers": len(scores) // len(_ROOMS),
        "single_utterances_correct": score_single_utterances(
            scores, model.metadata.voice_threshold
        ),
        **{name: summarize_outcomes(results) for name, results in outcomes.items()},
    }
    save("voices", metrics)


if __name__ == "__main__":
    main()
