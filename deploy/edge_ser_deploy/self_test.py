"""`python -m edge_ser_deploy.self_test SETTINGS`: check that an installation works."""

import contextlib
import io
import json
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from edge_ser import home
from edge_ser.audio import EXAMPLE
from edge_ser.commands import cli
from edge_ser.commands.output import report_error
from edge_ser.errors import EdgeSerError


def classify_example(settings: Path) -> str:
    """Return the label that the listener gives the example sentence with these `settings`."""
    import_module("sounddevice")  # It loads PortAudio.
    # The service can't write its bytecode, so this also avoids compiling at each start.
    for module in pkgutil.walk_packages(home.__path__, f"{home.__name__}."):
        import_module(module.name)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = cli.main(["listen", "--input", str(EXAMPLE), "--json", f"--settings={settings}"])
    if status or not output.getvalue():
        raise EdgeSerError("the listener found no speech in the example sentence")
    return str(json.loads(output.getvalue().splitlines()[0])["label"])


if __name__ == "__main__":
    try:
        print(f"Self-test passed: the example sounds {classify_example(Path(sys.argv[1]))}.")
    except (EdgeSerError, OSError) as error:
        report_error(error)
        sys.exit(1)
