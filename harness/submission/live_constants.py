"""A library's constants that were changed after its import, as by monkeypatch. A worker imports it afresh."""

import ast
import linecache
import sys
import sysconfig
from contextlib import suppress
from functools import lru_cache
from types import ModuleType
from typing import Any

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def changed_constants(module_name: str) -> dict[str, dict[str, Any]]:
    """By module and name, throughout that module's package. An installed package is taken as it is."""
    package, changed = module_name.partition(".")[0], {}
    if package == "harness" or not source_file(sys.modules.get(package)):
        return {}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == package and (file := source_file(module)):
            written, live = _constants_in("".join(linecache.getlines(file))), vars(module)
            if own := {
                key: live[key] for key in written if key in live and _was_set(live[key], written[key])
            }:
                changed[name] = own
    return changed


def set_constants(module: ModuleType, constants: dict[str, Any]) -> None:
    """A dict or a list is changed in place, since other modules may have imported it by name."""
    for name, value in constants.items():
        match getattr(module, name, None), value:
            case dict() as held, dict():
                held.clear()
                held.update(value)
            case list() as held, list():
                held[:] = value
            case _:
                setattr(module, name, value)


def _was_set(live: object, written: str) -> bool:
    """Whether the value differs from the source's. A dict or a list that holds more than literals does not
    count: it is the library's own cache or registry, which the worker builds again."""
    if isinstance(live, dict | list):
        try:
            ast.literal_eval(repr(live))
        except (ValueError, SyntaxError):
            return False
    return repr(live) != written


def source_file(module: object) -> str | None:
    """None for an installed module."""
    file = getattr(module, "__file__", None) or ""
    return file if file.endswith(".py") and not file.startswith(_INSTALLED) else None


@lru_cache(1024)
def _constants_in(source: str) -> dict[str, str]:
    """The repr of each literal that has a name in capitals which nothing else assigns. None, {} and [] are
    left out, as they are there for the library to fill."""
    tree, found = ast.parse(source), {}
    stored = [
        each.id for each in ast.walk(tree) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    ]
    for statement in tree.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                if name.isupper() and stored.count(name) == 1:
                    with suppress(ValueError, TypeError):
                        if (literal := ast.literal_eval(value)) not in (None, {}, []):
                            found[name] = repr(literal)
    return found
