"""Takes out of a preprocessed file the declarations of torch's that nothing in it names.

C++ finds a function, class or alias only by its name, and after preprocessing every name is spelt out. So
if a name occurs nowhere in what is kept, no lookup can tell that its declarations are gone. A name that
does occur keeps all its declarations, in every namespace, so no overload set changes. Lines keep their
numbers. Only the headers that open a source are trimmed, since later ones could be broken by its own code.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from harness.worker.compilers.declarations import FOREIGN, NAME, Declaration, declarations

_MARKER = re.compile(r'\n# (\d+) "([^"\n]*)"[ \d]*(?=\n)')
_NOT_CODE = re.compile(
    r"\n#(?: \d|pragma (?:GCC|clang) diagnostic)[^\n]*"
    r'|R"([^(\s"]*)\((?s:.*?)\)\1"|"(?:[^"\\\n]|\\.)*+"'
    r"|'(?<![\da-fA-F]')(?:[^'\\\n]|\\.)++'"  # a quote after a digit is a digit separator
)
_DROPPED_LINE = re.compile(r"^(?!# \d|#pragma (?:GCC|clang) diagnostic).+", re.MULTILINE)
_ALIAS_NAME = re.compile(r"\busing\s+(\w+)\s*=")
_NAMED_BY_THE_LANGUAGE = ("begin", "end", "get")  # by range-for and structured bindings


def files_read(text: str) -> set[str]:
    return {marker[2] for marker in _MARKER.finditer(text)}


def trim(text: str, torch_folder: str, source: str, opening_lines: int) -> str:
    """`text` is `source` preprocessed, and the first `opening_lines` of `source` only include headers."""
    code, foreign = [], list(_NAMED_BY_THE_LANGUAGE)
    for is_torch, piece in _pieces(text, torch_folder, source, opening_lines):
        if is_torch:
            code.append(_NOT_CODE.sub(lambda literal: " " * len(literal[0]), piece))
        else:
            code.append(FOREIGN.ljust(len(piece)))
            foreign.append(piece)
    kept, position = [], 0
    for start, end, _, _ in sorted(_unreached("".join(code), set(NAME.findall(" ".join(foreign))))):
        kept += [text[position:start], _DROPPED_LINE.sub("", text[start:end])]
        position = end
    return "".join([*kept, text[position:]])


def _pieces(text: str, torch_folder: str, source: str, opening_lines: int) -> Iterator[tuple[bool, str]]:
    """All of the text in order, and whether each piece may be trimmed."""
    start, in_torch = 0, False
    for marker in _MARKER.finditer(text):
        if marker[2].startswith(torch_folder) != in_torch:
            yield in_torch, text[start : marker.start()]
            start, in_torch = marker.start(), not in_torch
        if marker[2] == source and int(marker[1]) > opening_lines:
            break
    yield False, text[start:]


def _unreached(code: str, named: set[str]) -> list[Declaration]:
    waiting: defaultdict[str, list[Declaration]] = defaultdict(list)
    aliases = set(_ALIAS_NAME.findall(code))  # `Alias::f() {}` is also reached through the class's own name
    pending = list(declarations(code, 0, len(code), in_class=False))
    while pending:
        declaration = pending.pop()
        needed = [name for name in declaration.names[:-1] if name not in aliases] + [*declaration.names[-1:]]
        if missing := next((name for name in needed if name not in named), None):
            waiting[missing].append(declaration)
            continue
        for name in (
            set(NAME.findall(code, declaration.start, declaration.members or declaration.end)) - named
        ):
            named.add(name)
            pending += waiting.pop(name, ())
        if declaration.members:
            pending += declarations(code, declaration.members, declaration.end, in_class=True)
    return [declaration for group in waiting.values() for declaration in group]
