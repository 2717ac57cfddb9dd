"""Helpers for the tests of dataset readers."""

from edge_ser.data import read_clips


def touch_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def describe_clips(source):
    return [(clip.path.name, clip.label, clip.speaker) for clip in read_clips(source)]
