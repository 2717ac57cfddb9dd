"""Fresh installs of edge-ser, each in a virtual environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]


def run_uv(*argv):
    subprocess.run([find_uv_bin(), "--quiet", *argv], check=True)


def get_git_url(commit="HEAD"):
    """Return the requirement that installs a commit of this checkout."""
    result = subprocess.run(
        ["sh", "-c", f"git rev-parse --verify {commit}^{{commit}}"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        pytest.skip(f"needs a git clone that has the commit {commit}")
    return f"edge-ser @ git+{ROOT.as_uri()}@{result.stdout.strip()}"


def install_in_venv(directory, *requirements):
    """Install into `directory/venv`, and return a function that runs its `edge-ser`."""
    run_uv("venv", "--python", sys.executable, directory / "venv")
    # Outside the checkout, so that pyproject.toml's overrides and constraints do not apply.
    run_uv("--directory", directory, "pip", "install", "--python", "./venv", *requirements)
    # `flash` needs the rest, for pip's index and the cache.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "EDGE_SER"))}

    def run_program(*argv, status=0, program="edge-ser"):
        command = [directory / "venv" / "bin" / program, *map(str, argv)]
        result = subprocess.run(
            command, cwd=directory, env=environment, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        return result

    return run_program
