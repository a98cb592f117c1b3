"""The command that starts the explorer."""

import argparse
from collections.abc import Sequence

from explorer.serving import serve
from precompute.errors import short_errors
from precompute.execution.memory import tune_process


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(description="Browse atlases and probe their neurons in a browser.")
    add = command.add_argument
    add("--data", default="data", metavar="FOLDER", help="an atlas or a folder of atlases (default: data)")
    add(
        "--host",
        default="127.0.0.1",
        help="the address to listen on; there is no login (default: %(default)s)",
    )
    add("--port", type=int, default=8050, help="0 picks a free one (default: %(default)s)")
    add("--prefix", default="/", metavar="PATH", help="the app's root behind a proxy, such as /user/ada/proxy/8050/")
    add(
        "--allow-host",
        dest="allow_hosts",
        action="append",
        default=[],
        metavar="NAME",
        help="a proxy's public name, to answer to besides localhost; may be repeated",
    )
    add("--no-browser", dest="browser", action="store_false", help="do not open a browser")
    add("--model", help="the model to probe, for atlases whose fingerprint it matches")
    add("--weights", metavar="FILE", help="the weights to probe, likewise")
    add("--images", metavar="FOLDER", help="where the images are now, for atlases whose files match")
    add("--device", default="auto", help="where probes run: auto, cpu, cuda, cuda:N or mps (default: %(default)s)")
    return command


def main(argv: Sequence[str] | None = None) -> None:
    options = vars(parser().parse_args(argv))
    tune_process()
    with short_errors():
        serve(**options, block=True)
