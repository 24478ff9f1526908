"""Doing one thing to many items, on all of the machine's cores."""

import gc
import multiprocessing
import os
from collections.abc import Callable, Sequence

BATCH = 200  # adjacent pages go to one process, since a version's page also reads the previous source
MOST_PROCESSES = 8  # each ends up with its own copy of the records


def for_each(action: Callable[[str], object], items: Sequence[str]) -> None:
    """A share that fails in a forked process is done again here, so that its error is raised as usual."""
    batches = [items[start : start + BATCH] for start in range(0, len(items), BATCH)]
    many = max(min(len(os.sched_getaffinity(0)), len(batches), MOST_PROCESSES), 1)
    own, *others = ([item for batch in batches[n::many] for item in batch] for n in range(many))
    fork = multiprocessing.get_context("fork")
    forked = [fork.Process(target=_do_share, args=(action, share, os.getpid())) for share in others]
    gc.freeze()  # or each process's garbage collector would scan all the records again and again
    try:
        for process in forked:
            process.start()
        for item in own:
            action(item)
        for process, share in zip(forked, others, strict=True):
            process.join()
            for item in share if process.exitcode else ():
                action(item)
    finally:
        gc.unfreeze()
        for process in filter(lambda each: each.is_alive(), forked):
            process.kill()
            process.join()


def _do_share(action: Callable[[str], object], share: Sequence[str], parent: int) -> None:
    try:
        for item in share:
            if os.getppid() != parent:  # the parent was killed, and a later report may be writing already
                return
            action(item)
    except (Exception, KeyboardInterrupt):
        raise SystemExit(1) from None
