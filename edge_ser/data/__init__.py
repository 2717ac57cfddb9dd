"""Labelled or rated recordings: public corpora, a directory per label, or a CSV."""

from edge_ser.data.clip import ATTRIBUTES, EMOTIONS, Clip
from edge_ser.data.loading import read_and_log_clips, read_clips
from edge_ser.data.samples import compute_fingerprint, read_samples
from edge_ser.data.summary import summarize_clips
from edge_ser.data.votes import read_vote_fractions

__all__ = [
    "ATTRIBUTES",
    "EMOTIONS",
    "Clip",
    "compute_fingerprint",
    "read_and_log_clips",
    "read_clips",
    "read_samples",
    "read_vote_fractions",
    "summarize_clips",
]
