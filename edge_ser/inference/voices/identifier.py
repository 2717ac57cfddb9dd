"""Speaker identification among the enrolled people."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_ser.audio import Floats
from edge_ser.errors import EdgeSerError
from edge_ser.inference.model import Model
from edge_ser.inference.voices.voice import MAX_VOICES, OTHER, Voice, find_voice

_MAX_TURNS = 24
_TURN_LIFETIME_S = 60.0
# Tuned on validation speakers, to accept about as much television as the threshold alone does.
_LINK_RANGE = 0.22, 0.47  # The residual similarities at which a turn's weight is 0 and 1.
_PRIOR_WEIGHT = 0.75  # That of a vote of 0, which is added to the turns' votes.
_MAX_ADJUSTMENT = 0.32  # What the mean vote, from -1 to 1, adds to a similarity.
_VOTE_OFFSET = 0.06  # A turn whose score is this far under the threshold votes 0...
_VOTE_SCALE = 0.12  # ...and one this far above or below that votes 1 or -1.


@dataclass(frozen=True)
class _Turn:
    embedding: Floats  # (voice_size,)
    similarities: Floats  # (voices,): to each print.
    votes: Floats  # (voices,): 1 if it is certainly that person's, -1 if certainly not.
    time_s: float


class SpeakerIdentifier:
    """Matches embeddings to voice prints, with the help of one stream's recent turns.

    Emotion and position move an embedding away from its print, but consecutive turns of one speaker
    move alike. So each recent turn that resembles an embedding votes on its speaker.

    Raises:
        EdgeSerError: There are too many voices, a name is repeated, or a voice is from another
            voice head than the model's.
    """

    def __init__(self, model: Model, voices: Sequence[Voice]) -> None:
        if len(voices) > MAX_VOICES:
            raise EdgeSerError(f"at most {MAX_VOICES} voices can be enrolled, not {len(voices)}")
        head_id = require_voice_head(model)
        for index, voice in enumerate(voices):
            if not voice.fits(model):
                raise EdgeSerError(
                    f"{voice.name} was enrolled with another voice head ({voice.head_id}, "
                    f"not {head_id}); enrol again"
                )
            if find_voice(voices[:index], voice.name):
                raise EdgeSerError(f"two voices are named {voice.name}; give only the latest")
        self._names = [voice.name for voice in voices]
        self._prints = np.array([voice.voice_print for voice in voices], np.float32)
        self._threshold = model.metadata.voice_threshold
        self._turns: deque[_Turn] = deque(maxlen=_MAX_TURNS)

    def identify(self, embedding: Floats) -> str:
        """Return the name of the print that is most similar to a unit-length embedding, or `OTHER`.

        The turns' votes only decide whether it is an enrolled person's. Using them to choose
        between two people confuses similar voices more often.
        """
        similarities = self._prints @ embedding
        if self._compute_scores(embedding, similarities).max() < self._threshold:
            return OTHER
        return self._names[int(similarities.argmax())]

    def add_turn(self, embedding: Floats, time_s: float) -> None:
        """Keep an utterance's embedding, which ended at `time_s`, to vote on the next ones."""
        similarities = self._prints @ embedding
        margins = self._compute_scores(embedding, similarities) - self._threshold + _VOTE_OFFSET
        votes = (margins / _VOTE_SCALE).clip(-1, 1)
        self._turns.append(_Turn(embedding, similarities, votes, time_s))

    def expire_turns(self, time_s: float) -> None:
        """Discard the turns that ended over a minute before `time_s`."""
        while self._turns and self._turns[0].time_s < time_s - _TURN_LIFETIME_S:
            self._turns.popleft()

    def _compute_scores(self, embedding: Floats, similarities: Floats) -> Floats:
        """Add the recent turns' votes to the embedding's `(voices,)` similarities to the prints."""
        if not self._turns:
            return similarities
        # The part of two embeddings' similarity that a print explains is no new evidence for it.
        residuals = [t.embedding @ embedding - t.similarities * similarities for t in self._turns]
        weights = np.interp(np.array(residuals), _LINK_RANGE, (0, 1))
        votes = (weights * np.array([turn.votes for turn in self._turns])).sum(axis=0)
        scores = similarities + _MAX_ADJUSTMENT * votes / (_PRIOR_WEIGHT + weights.sum(axis=0))
        return scores.astype(np.float32)


def require_voice_head(model: Model) -> str:
    """Return the id of the model's voice head.

    Raises:
        EdgeSerError: The model has none.
    """
    if model.voice_head_id is None:
        raise EdgeSerError(f"{model.path}: can't tell voices apart; use the `full` model")
    return model.voice_head_id
