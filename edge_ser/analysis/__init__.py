"""The turns of a recorded conversation: who spoke when, and with which emotion."""

from edge_ser.analysis.pipeline import analyze_recording
from edge_ser.analysis.result import Analysis
from edge_ser.analysis.turn import Turn

__all__ = ["Analysis", "Turn", "analyze_recording"]
