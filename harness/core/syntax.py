"""Thread-safe parsing of Python source."""

import ast
import gc
import threading

_parsing = threading.Lock()


def parse_python(source: str | bytes) -> ast.Module:
    """Python 3.11 shares one recursion counter among all parses, and raises SystemError if two overlap.

    Libraries parse too, without our lock. They can get a turn in the middle of this parse only through a
    finaliser that the garbage collector runs, so the collector is paused.
    """
    with _parsing:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return ast.parse(source)
        finally:
            if was_collecting:
                gc.enable()
