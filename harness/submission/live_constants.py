"""A library's constants that were changed after its import, as by monkeypatch. A worker imports it afresh."""

import ast
import linecache
import sys
import sysconfig
from contextlib import suppress
from functools import lru_cache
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
            if own := {key: live[key] for key in written if key in live and repr(live[key]) != written[key]}:
                changed[name] = own
    return changed


def source_file(module: object) -> str | None:
    """None for an installed module."""
    file = getattr(module, "__file__", None) or ""
    return file if file.endswith(".py") and not file.startswith(_INSTALLED) else None


@lru_cache(1024)
def _constants_in(source: str) -> dict[str, str]:
    """The repr of each number, string or tuple that has a name in capitals which nothing else assigns."""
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
                        if isinstance(literal := ast.literal_eval(value), int | float | str | tuple):
                            found[name] = repr(literal)
    return found
