"""Caches the errors of a compile that fails in a background build, so the judged run need not repeat it."""

import hashlib
import os
import re
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

AHEAD_SETTING = "HARNESS_BUILDS_AHEAD"
_IN_THE_SOURCE = re.compile(rb"[:)] error( #\S+)?: ")
_MAY_BE_THE_MACHINES = re.compile(
    rb"(?i)fatal|catastrophic|internal|killed|died|memory ex|of memory|no space"
)
_WRITES_A_FILE = {"-o", "-MF", "--dependency-output"}
_AS_PREPROCESSOR = dict.fromkeys(("-c", "-MD", "-MMD", "--generate-dependencies-with-compile"), "-E")
_NO_NOTE = (OSError, ValueError, subprocess.CalledProcessError)


def repeat_if_noted(command: list[str]) -> None:
    """If this command already failed on the same inputs, print its errors and exit. A note is used once."""
    with suppress(*_NO_NOTE):
        inputs, _, printed = (note := _note(command)).read_bytes().partition(b"\n")
        note.unlink()
        if inputs == _inputs_hash(command):
            sys.stdout.buffer.write(printed)
            sys.exit(1)


def run(command: list[str]) -> None:
    if not os.environ.get(AHEAD_SETTING):
        os.execvp(command[0], command)
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    sys.stdout.buffer.write(printed := done.stdout)
    if done.returncode > 0 and _IN_THE_SOURCE.search(printed) and not _MAY_BE_THE_MACHINES.search(printed):
        with suppress(*_NO_NOTE):
            _note(command).write_bytes(_inputs_hash(command) + b"\n" + printed)
    sys.exit(done.returncode)


def _note(command: list[str]) -> Path:
    return Path(f"{command[command.index('-o') + 1]}.failed")


def _inputs_hash(command: list[str]) -> bytes:
    """Hash the command, flags and files read: a submission may change them once it sees the GPU."""
    from harness.worker.compilers.trimming import files_read  # late: most compiles do not fail

    kept = [word for before, word in pairwise(["", *command]) if _WRITES_A_FILE.isdisjoint((before, word))]
    to_stdout = [_AS_PREPROCESSOR.get(word, word) for word in kept]
    preprocessed = subprocess.check_output(to_stdout, stderr=subprocess.DEVNULL)
    flags = sorted(setting for setting in os.environ.items() if setting[0].startswith("NVCC_"))
    digest = hashlib.sha256(ascii((command, flags)).encode())
    # Hash whole files, since `nvcc -E` prints only one of its preprocessor passes.
    for name in sorted(files_read(os.fsdecode(preprocessed))):
        if (file := Path(name)).is_file():
            digest.update(os.fsencode(name) + file.read_bytes())
    return digest.hexdigest().encode()
