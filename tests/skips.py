"""Why a test is skipped, and how to get what it needs."""

import os
import shutil
from ctypes.util import find_library
from pathlib import Path

import pytest

SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"
NEEDS_DATA = "needs real speech: set EDGE_SER_DATA to the directory that docs/testing.md describes"
NEEDS_PACKAGES = "needs system packages; on Debian: sudo apt install $(cat .ci/*-packages.txt)"


def is_installed(*programs):
    return all(shutil.which(program, path=SEARCH_PATH) for program in programs)


def has_portaudio():
    """Return whether PortAudio is installed, with the ALSA plugins that the tests use."""
    plugins = Path("/usr/lib").glob("*/alsa-lib/libasound_module_pcm_pulse.so")
    return bool(find_library("portaudio")) and any(plugins)


def skip_missing_package(name):
    """Skip the test. In CI it fails, since a skip would hide that it never runs."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{name} is missing")
    pytest.skip(NEEDS_PACKAGES)


def require_programs(*programs):
    if not is_installed(*programs):
        skip_missing_package(" or ".join(programs))
