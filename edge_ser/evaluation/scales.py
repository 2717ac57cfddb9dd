"""Comparing ratings with a model's attributes, which may be on another scale."""

from collections.abc import Sequence
from dataclasses import replace

from edge_ser.data import Clip
from edge_ser.errors import EdgeSerError

Range = tuple[float, float]  # The lowest and the highest value of a scale.

# As fractions of the model's range. A learnt range is that of the training ratings, so other
# ratings on the same scale may exceed it a little.
_MAX_OVERSHOOT, _MAX_UNDERSHOOT = 0.25, 0.3


def get_rating_range(clips: Sequence[Clip], attribute: str) -> Range | None:
    """Return the lowest and the highest rating of an attribute; None if no clip has one."""
    ratings = [clip.attributes[attribute] for clip in clips if attribute in clip.attributes]
    return (min(ratings), max(ratings)) if ratings else None


def is_same_scale(rating_range: Range, model_range: Range) -> bool:
    """Return whether ratings of an undeclared scale are evidently on the model's.

    They must straddle its midpoint and stay near its range. Scales of positive numbers overlap
    (1 to 5, 1 to 7), so on those the ratings must also approach both ends.
    """
    (low, high), (model_low, model_high) = rating_range, model_range
    width = model_high - model_low
    overshoots = model_low - low, high - model_high
    return (
        low < model_low + width / 2 < high
        and max(overshoots) <= _MAX_OVERSHOOT * width
        and (model_low < 0 or min(overshoots) >= -_MAX_UNDERSHOOT * width)
    )


def rescale_ratings(
    clips: Sequence[Clip], rating_scale: Range, model_ranges: dict[str, Range]
) -> list[Clip]:
    """Return the clips with their ratings mapped linearly onto each attribute's range.

    Raises:
        EdgeSerError: A rating is outside `rating_scale`.
    """
    low, high = rating_scale

    def rescale_clip(clip: Clip) -> Clip:
        ratings = dict(clip.attributes)
        for name in ratings.keys() & model_ranges:
            fraction = (ratings[name] - low) / (high - low)
            if not 0 <= fraction <= 1:
                raise EdgeSerError(
                    f"{clip.path}: its {name} of {ratings[name]:g} is outside "
                    f"--rating-scale {low:g} {high:g}"
                )
            model_low, model_high = model_ranges[name]
            ratings[name] = model_low + fraction * (model_high - model_low)
        return replace(clip, attributes=ratings)

    return list(map(rescale_clip, clips))
