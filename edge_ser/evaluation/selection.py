"""Selecting the clips on which a model can be scored fairly."""

import logging

from edge_ser.data import Clip
from edge_ser.data.seen import find_name_collisions, find_seen
from edge_ser.errors import EdgeSerError
from edge_ser.inference.metadata import Metadata
from edge_ser.support.text import escape_unprintable

log = logging.getLogger(__name__)


def select_scorable_clips(clips: list[Clip], metadata: Metadata) -> list[Clip]:
    """Return the clips that have one of the model's emotions or attributes, and log the rest.

    Raises:
        EdgeSerError: No clip has one.
    """

    def is_scorable(clip: Clip) -> bool:
        return clip.label in metadata.labels or bool(clip.attributes.keys() & metadata.attributes)

    scorable = list(filter(is_scorable, clips))
    unknown_labels = ", ".join(
        sorted({clip.label or "/".join(clip.attributes) for clip in clips if not is_scorable(clip)})
    )
    if not scorable:
        known_labels = ", ".join((*metadata.labels, *metadata.attributes))
        raise EdgeSerError(f"the model knows {known_labels}, and none of: {unknown_labels}")
    if unknown_labels:
        log.warning(
            "left out %d clips that the model has no label for: %s",
            len(clips) - len(scorable),
            escape_unprintable(unknown_labels),
        )
    return scorable


def select_unseen_clips(clips: list[Clip], metadata: Metadata, keep_seen: bool) -> list[Clip]:
    """Return the clips on whose speakers the model was neither trained nor validated.

    Args:
        clips: The candidates.
        metadata: The model's, with its `seen_speakers` and `seen_clips`.
        keep_seen: Whether to return all the clips, with a warning.

    Raises:
        EdgeSerError: The model has seen every clip, and `keep_seen` is false.
    """
    is_seen = find_seen(clips, metadata.seen_speakers, metadata.seen_clips)
    unseen = [clip for clip, seen in zip(clips, is_seen, strict=True) if not seen]
    if any(is_seen) and keep_seen:
        log.warning(
            "the model was trained or validated on %d of these %d clips or on their speakers, "
            "so the metrics are optimistic",
            *(sum(is_seen), len(clips)),
        )
        return clips
    if not unseen:
        raise EdgeSerError(
            f"the model was trained or validated on all {len(clips)} clips or on their speakers, "
            "so the metrics would be optimistic; use other speakers, or pass --all-speakers"
        )
    if any(is_seen):
        log.warning(
            "left out %d clips, as the model was trained or validated on them or on their "
            "speakers; --all-speakers keeps them",
            sum(is_seen),
        )
    if names := find_name_collisions(unseen, metadata.seen_speakers):
        log.warning(
            "the model's training data also had speakers named %s; if they are the same people, "
            "the metrics are optimistic",
            escape_unprintable(", ".join(names[:10])),
        )
    return unseen
