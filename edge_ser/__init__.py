"""Speech emotion recognition that holds up in household noise and runs on a Raspberry Pi."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edge_ser.errors import EdgeSerError
    from edge_ser.inference.calibration import Calibration
    from edge_ser.inference.frontend import FrontEnd
    from edge_ser.inference.prediction import Event, Prediction
    from edge_ser.inference.voices.voice import Voice
    from edge_ser.recognizer import Recognizer, features

__version__ = "0.5.0"
__all__ = [
    "Calibration",
    "EdgeSerError",
    "Event",
    "FrontEnd",
    "Prediction",
    "Recognizer",
    "Voice",
    "features",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line can set the thread count before numpy loads.
    if name in __all__:
        return getattr(import_module("edge_ser.recognizer"), name)
    raise AttributeError(f"module 'edge_ser' has no attribute {name!r}")
