"""`edge-ser doctor`"""

import argparse

from edge_ser.commands import add_model_option
from edge_ser.commands.home import options
from edge_ser.commands.home.checkup import FAIL, Checkup
from edge_ser.commands.output import print_json
from edge_ser.home.sources.process import prepare_for_audio
from edge_ser.support.text import escape_unprintable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="a JSON line for each check")
    options.add_device_option(parser)
    parser.add_argument(
        "--room", type=options.parse_room_name, metavar="NAME", help="check only this room's source"
    )
    add_model_option(parser)
    options.add_home_options(parser)


def run(arguments: argparse.Namespace) -> int:
    prepare_for_audio()
    has_failed = False
    for check, verdict, detail in Checkup(arguments).run_checks():
        has_failed |= verdict == FAIL
        if arguments.json:
            print_json({"check": check, "verdict": verdict, "detail": detail})
        else:
            print(f"{verdict:4}  {check:11}  {escape_unprintable(detail)}", flush=True)
    return int(has_failed)
