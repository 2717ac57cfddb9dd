"""Decoding an open file or pipe into blocks of samples."""

from edge_ser.audio.decoding.dispatch import decode_file

__all__ = ["decode_file"]
