"""Stands first on a worker's PATH as `ninja`, and routes torch's compile commands through `command.py`."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

_PYTHON = shlex.join([sys.executable, "-S", "-P", "-m"])
_COMPILE_RULE = re.compile(r"^  command = (?=\$(?:cxx|nvcc) .* -c \$in -o \$out )", re.MULTILINE)


def install(folder: Path) -> None:
    ninja = shutil.which("ninja")
    if not ninja or os.environ.get("HARNESS_STOCK_BUILDS"):
        return
    root = shlex.quote(str(Path(__file__).parents[3]))
    folder.mkdir(exist_ok=True)
    shim = folder / "ninja"
    shim.write_text(f'#!/bin/sh\nPYTHONPATH={root} exec {_PYTHON} {__name__} {shlex.quote(ninja)} "$@"\n')
    shim.chmod(0o700)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def main(ninja: str, *arguments: str) -> None:
    stock, routed = Path("build.ninja"), Path("routed.ninja")
    if re.fullmatch(r"-v( -j \d+)?", " ".join(arguments)) and stock.exists():  # as torch calls it
        prefix = f"{_PYTHON} harness.worker.compilers.command ".replace("$", "$$")
        routed.write_text(_COMPILE_RULE.sub(lambda rule: rule[0] + prefix, stock.read_text()))
        arguments = ("-f", routed.name, *arguments)
    os.execv(ninja, [ninja, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
