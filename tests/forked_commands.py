"""Imported by a nursery of commands, so that each costs a fork and not the command line's start-up."""

import atexit
import functools
import importlib
import os
import sys
import threading

from harness.cli.main import COMMANDS, main
from harness.engine import reuse
from harness.sandbox.confinement import sandbox_level
from harness.sandbox.environment import nursery_environment
from tests import borrowing

for module in COMMANDS:
    importlib.import_module(f"harness.cli.{module}")

# What these find is the same for every command, and is cached.
cached_hash = functools.cache(reuse.files_hash)
reuse.files_hash = lambda places: cached_hash(tuple(places))
reuse.software_hash(), sandbox_level(), nursery_environment()


def run(prelude, args, environment, folder, stdout_fd, stderr_fd, *nursery_fds):
    os.dup2(stdout_fd, 1)
    os.dup2(stderr_fd, 2)
    os.chdir(folder)
    borrowing.take_on(environment)
    borrowing.borrow_both(*nursery_fds)
    exec(prelude, {})
    sys.argv[1:] = args
    try:
        main()
    except SystemExit as ending:
        threading._shutdown()  # these two are what the interpreter does at its exit
        atexit._run_exitfuncs()
        os._exit(ending.code or 0)
