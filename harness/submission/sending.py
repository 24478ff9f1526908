"""Sending Python objects to a judge or a worker as files, for `api.bench`.

What lies in a module goes by its name, as pickle has it. A script, a notebook or a test module cannot be
imported there, so its functions and classes go as source, with the values of the names that they use. Source
and not bytecode, because Triton compiles a kernel's text, and a failure should name the user's own line.
"""

import ast
import builtins
import importlib
import inspect
import io
import pickle
import re
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from harness.core.errors import UsageError
from harness.core.sources import SourceFile, Sources
from harness.core.text import quoted
from harness.submission.files import MAX_BYTES
from harness.submission.function_source import (
    DEFAULT_PREFIX,
    LAMBDA_NAME,
    Definition,
    compiled,
    names_used,
    scope_of,
    text_of,
)
from harness.submission.live_constants import changed_constants, set_constants

PICKLE_FILE = "sent.pickle"
MOST_WRAPPERS = 16
_NOT_IMPORTABLE = re.compile(r"__main__|(.*\.)?(test_\w*|\w*_test|conftest)")
_FOLDER = object()  # stands in the pickle for the folder that the files arrive in
_WRAPPED_IN = {"triton.": "fn", "torch._library.": "_init_fn"}  # these wrappers do not set __wrapped__
_WRAPPED = (
    "{0} was wrapped after it was defined, as by torch.compile({0}). Write the wrapper as a decorator, on a "
    "function that calls it"
)
_IN_A_MODULE = "Put it in a module of your own, and import it from there"


class _CannotSend(Exception):
    pass


def send(value: object, what: str, prefix: str) -> Sources:
    """Files from which `receive` makes the value again. `prefix` starts their names."""
    sender = _Sender(pickled := io.BytesIO(), prefix)
    try:
        sender.dump(value)
    except _CannotSend as why:
        raise UsageError(f"{what} cannot be sent to a worker: {why}") from None
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
        raise UsageError(
            f"{what} cannot be sent to a worker, as it uses a value that cannot be copied "
            f"({quoted(str(error), 200)}). Make that value inside the function, or in a module"
        ) from None
    if pickled.tell() > MAX_BYTES:
        raise UsageError(
            f"{what} holds over {MAX_BYTES // 2**20} MiB of data; make its tensors in `inputs`, "
            "and pass them as arguments"
        )
    return SourceFile(prefix + PICKLE_FILE, what, pickled.getvalue()), *sender.files


def receive(folder: Path, prefix: str) -> Any:
    with (folder / (prefix + PICKLE_FILE)).open("rb") as file:
        return _Receiver(file, folder).load()


class _Receiver(pickle.Unpickler):
    def __init__(self, file: io.BufferedReader, folder: Path) -> None:
        super().__init__(file)
        self._folder = folder

    def persistent_load(self, _: str) -> Path:
        return self._folder


class _Sender(pickle.Pickler):
    def __init__(self, file: io.BytesIO, prefix: str) -> None:
        super().__init__(file)
        self.files: list[SourceFile] = []
        self._prefix = prefix

    def persistent_id(self, value: object) -> str | None:
        return "folder" if value is _FOLDER else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            if not _is_importable(value.__name__):
                raise _CannotSend(f"it uses the module {value.__name__}. Import the names in it one by one")
            return _imported, (value.__name__, "", changed_constants(value.__name__))
        chain = list(_unwrapped(value))
        if not isinstance(inner := chain[-1], FunctionType | type) or inspect.ismethod(value):
            return NotImplemented
        module = inner.__module__
        if not (_is_importable(module) and (name := _name_in(sys.modules[module], value, inner))):
            return self._as_source(chain)
        changed = changed_constants(module)
        # This is all that pickle can send by name itself. A Triton kernel, say, is not.
        is_plain = isinstance(value, FunctionType | type) and name == value.__qualname__
        return NotImplemented if is_plain and not changed else (_imported, (module, name, changed))

    def _as_source(self, chain: list[Any]) -> Any:
        """`chain` is a function or class, after any wrappers of it."""
        *wrappers, inner = chain
        text, scope = text_of(inner, decorated=bool(wrappers) or isinstance(inner, type)), scope_of(inner)
        if text is None:
            raise _CannotSend(f"the source of {inner.__name__} is not on file. {_IN_A_MODULE}")
        if wrappers and not getattr(text.node, "decorator_list", None):
            raise _CannotSend(_WRAPPED.format(inner.__name__))
        try:
            at_once, later = names_used(compiled(text.source, ""))
        except SyntaxError as error:
            raise _CannotSend(f"{inner.__name__} cannot stand alone ({error.msg}). {_IN_A_MODULE}") from None
        if isinstance(inner, FunctionType):
            defaults = *(inner.__defaults__ or ()), *(inner.__kwdefaults__ or {}).values()
            scope |= {f"{DEFAULT_PREFIX}{number}": each for number, each in enumerate(defaults)}
        if lost := [name for name in at_once if name not in scope and name not in vars(builtins)]:
            raise _CannotSend(
                f"the definition of {inner.__name__} needs `{lost[0]}`, which was local to another function. "
                "Move it to the top level of the file"
            )
        # Triton and torch read annotations, which no instruction mentions.
        mentioned = [each.id for each in ast.walk(text.node) if isinstance(each, ast.Name)]
        at_once += [
            name
            for name in mentioned
            if isinstance(scope.get(name), ModuleType) or _is_librarys_type(scope.get(name))
        ]
        early, late = ({name: scope[name] for name in names if name in scope} for names in (at_once, later))
        file = f"{self._prefix}{len(self.files)}.py"
        self.files.append(SourceFile(file, text.origin, text.source.encode()))
        name, needed = getattr(text.node, "name", LAMBDA_NAME), sorted(_modules_needed(text.node, scope))
        # What the body uses comes afterwards, as state, so that functions may refer to each other.
        state = _FOLDER, file, late, _class_data(inner)
        return _define, (_FOLDER, file, name, early, needed, _layers(chain[0])), state, None, None, _complete


def _module_for(folder: Path, file: str) -> ModuleType:
    name = file.removesuffix(".py")
    module = sys.modules.setdefault(name, ModuleType(name))
    module.__file__ = str(folder / file)
    return module


def _define(
    folder: Path, file: str, name: str, names: dict[str, Any], modules: list[str], layers: list[str]
) -> Any:
    for each in modules:
        importlib.import_module(each)
    scope = vars(_module_for(folder, file))
    scope |= names
    exec(compiled((folder / file).read_text(), str(folder / file)), scope)
    if _layers(scope[name]) != layers:  # its decorators do not give what was sent
        raise TypeError(_WRAPPED.format(name))
    return scope[name]


def _complete(made: object, state: tuple[Path, str, dict[str, Any], dict[str, Any]]) -> None:
    folder, file, names, class_data = state
    vars(_module_for(folder, file)).update(names)
    for name, value in class_data.items():
        setattr(made, name, value)


def _layers(value: Any) -> list[str]:
    """What kind each wrapper is. Triton's interpreter has a class of its own for a kernel."""
    kinds = (
        each.__code__.co_name if isinstance(each, FunctionType) else type(each).__name__
        for each in _unwrapped(value)
    )
    return [kind.replace("InterpretedFunction", "JITFunction") for kind in kinds]


def _class_data(inner: FunctionType | type) -> dict[str, Any]:
    """A class's own values, which may have been changed since it was defined."""
    if not isinstance(inner, type) or issubclass(inner, Enum):
        return {}
    return {
        name: each
        for name, each in vars(inner).items()
        if not (name.startswith("_") or hasattr(each, "__get__"))
    }


def _is_librarys_type(value: object) -> bool:
    return isinstance(value, type) and _is_importable(value.__module__)


def _imported(module: str, name: str, changed: dict[str, dict[str, Any]]) -> Any:
    for each, constants in changed.items():
        set_constants(importlib.import_module(each), constants)
    return _found(importlib.import_module(module), name)


def _name_in(module: ModuleType, value: object, inner: FunctionType | type) -> str | None:
    """A wrapper may have a name of its own, as in `fast = torch.compile(plain)`."""
    if isinstance(value, type) or _found(module, inner.__qualname__) is value:
        return inner.__qualname__
    return next((name for name, each in vars(module).items() if each is value), None)


def _found(scope: object, dotted_name: str) -> Any:
    for part in filter(None, dotted_name.split(".")):
        scope = getattr(scope, part, None)
    return scope


def _is_importable(name: str) -> bool:
    return name in sys.modules and not _NOT_IMPORTABLE.fullmatch(name)


def _unwrapped(value: Any) -> Iterator[Any]:
    """The value, and each thing that it wraps."""
    for _ in range(MOST_WRAPPERS):
        yield value
        held = {} if isinstance(value, type) else getattr(value, "__dict__", {})
        slot = next(
            (slot for owner, slot in _WRAPPED_IN.items() if type(value).__module__.startswith(owner)),
            "__wrapped__",
        )
        if (value := held.get(slot)) is None:
            return


def _modules_needed(node: Definition, scope: dict[str, Any]) -> set[str]:
    """`package.part.f` works only once something has imported `package.part`, and `torch.ops.mine` only
    once something has imported the library that registers it."""
    found = set()
    modules = {
        name: each.__name__
        for name, each in scope.items()
        if isinstance(each, ModuleType) and name.isidentifier()
    }
    for each in (ast.unparse(each) for each in ast.walk(node) if isinstance(each, ast.Attribute)):
        first, _, rest = each.partition(".")
        if first in modules:
            found |= set(modules.values()) if rest == "ops" else set()
            found.add(f"{modules[first]}.{rest}")
    return set(filter(_is_importable, found))
