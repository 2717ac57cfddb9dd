"""Calibration to a household's or a person's neutral speech."""

from edge_ser.inference.calibration.calibration import Calibration
from edge_ser.inference.calibration.neutral_speech import MIN_SPEECH_S, validate_neutral_speech

__all__ = ["MIN_SPEECH_S", "Calibration", "validate_neutral_speech"]
