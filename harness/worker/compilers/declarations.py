"""Splits preprocessed C++ into declarations, and says by which names each can be reached.

This is no C++ parser. It knows a few plain shapes, and any other gets no names, which means "keep it".
The text must have its literals and line markers blanked.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
FOREIGN = "\0"  # stands for text that is not torch's
_MAX_NESTING = 32


def _balanced(left: str, right: str) -> str:
    pattern = "(?!)"
    for _ in range(_MAX_NESTING):
        pattern = rf"\{left}(?:[^{left}{right}]++|{pattern})*+\{right}"
    return pattern


_PARENTHESES = re.compile(_balanced("(", ")"))
_BRACES = re.compile(_balanced("{", "}"))
_LEAD = re.compile(r"(?:[\s;}\0]++|(?:public|protected|private)\s*:)*+")
_HEAD = re.compile(rf"(?:[^(){{}};]++|{_PARENTHESES.pattern})*+")
_SEMICOLON = re.compile(r"\s*;")
_ANGLES = re.compile(r"<[^<>]*>")
_DECORATION = re.compile(r"\b(?:__attribute__|alignas|noexcept)\s*@|\[\[[^\]]*\]\]")

# These match an outline: the text before a body or `;`, minus attributes and <...>, with @ for each (...).
_PATH = r"((?:\w+\s*::\s*)*\w+)"
_QUALIFIERS = r"(?:[\s&]|const\b|noexcept\b|override\b|final\b)*+(?:->[^=]*)?"
_NAMESPACE = re.compile(r"\bnamespace\b[\w\s:]*$|\bextern\s*$")
_BEFORE_BODY = re.compile(rf"@{_QUALIFIERS}$")
_CLASS = re.compile(rf"(?:(?:extern|template)\s+)*(?:struct|class)\s+{_PATH}\s*(?:final\s*)?(?::[^@=]*)?")
_ALIAS = re.compile(r"(?:template\s+)?using\s+(?:(\w+)\s*=.*|[\w\s:]*::\s*(\w+)\s*)", re.DOTALL)
_FUNCTION = re.compile(rf"[\w:][\w\s:*&@]*?[\s*&]{_PATH}\s*@{_QUALIFIERS}(?:=\s*delete\s*)?")
_MEMBER_OPERATOR = re.compile(r"[\w\s:*&]*?(\w+)\s*::\s*operator\b[^:]*")

# Declarations that matter even if nothing names them: a vtable slot, a kernel, code that runs at load.
_ACTS_UNNAMED = re.compile(r"\b(?:virtual|friend|typedef|global|used|constructor|destructor|asm|__asm__)\b")
_INLINE_VARIABLE = re.compile(r"(?:static\s+inline|inline\s+static)\b(?!\s*constexpr)[^(;]*[=;{]")
_EMITTED_ON_USE = re.compile(r"\b(?:inline|static|constexpr|template)\b")
# Outside a class, `Type name(argument);` may be a variable. With these words it is not, or runs no code.
_PROTOTYPE = re.compile(r"\b(?:visibility|__visibility__|constexpr|template)\b")


class Declaration(NamedTuple):
    start: int
    end: int
    names: tuple[str, ...] = ()  # only code that mentions all of these names can use the declaration
    members: int | None = None  # for a class, where its body starts


def declarations(code: str, start: int, end: int, in_class: bool) -> Iterator[Declaration]:
    """Split a class body or a file. A namespace's opening counts as a declaration; its contents follow."""
    while (start := _skip(_LEAD, code, start)) < end:
        declaration = _read(code, start, in_class)
        if code.find(FOREIGN, start, declaration.end) >= 0:
            declaration = Declaration(start, declaration.end)
        yield declaration
        start = declaration.end


def _read(code: str, start: int, in_class: bool) -> Declaration:
    stop = _skip(_HEAD, code, start)
    head = code[start:stop]
    outline = _outline(head)
    if code.startswith(";", stop):
        if named := _CLASS.fullmatch(outline) or _ALIAS.fullmatch(outline):
            return Declaration(start, stop + 1, () if "operator" in outline else _names(named))
        plain = in_class or _PROTOTYPE.search(head)
        return Declaration(start, stop + 1, _function_names(head, outline) if plain else ())
    if code.startswith("{", stop):
        if _NAMESPACE.search(outline):
            return Declaration(start, stop + 1)
        end = _skip(_BRACES, code, stop)
        if (named := _CLASS.fullmatch(outline)) and (last := _SEMICOLON.match(code, end)):
            names = () if _INLINE_VARIABLE.search(code, stop, end) else _names(named)
            return Declaration(start, last.end(), names, members=stop + 1)
        if _is_function(outline):
            plain = in_class or _EMITTED_ON_USE.search(outline)
            return Declaration(start, end, _function_names(head, outline) if plain else ())
    return Declaration(start, _end_of_other(code, stop))


def _end_of_other(code: str, stop: int) -> int:
    """Goes on through an initialiser's braces, to a semicolon or the end of a function's body."""
    while code.startswith("{", stop):
        after = _skip(_BRACES, code, stop)
        stop = _skip(_HEAD, code, after)
        between = _outline(code[after:stop])
        if code.startswith("{", stop) and (not between.strip() or _is_function(between)):
            return _skip(_BRACES, code, stop)
    if code.startswith(("(", ")"), stop):
        raise ValueError(f"unbalanced parentheses at {code[stop : stop + 80]!r}")
    return stop


def _is_function(outline: str) -> bool:
    return bool(_BEFORE_BODY.search(outline)) and "requires" not in outline


def _function_names(head: str, outline: str) -> tuple[str, ...]:
    if _ACTS_UNNAMED.search(head):
        return ()
    named = (_MEMBER_OPERATOR if "operator" in head else _FUNCTION).fullmatch(outline)
    return _names(named) if named else ()


def _names(named: re.Match[str]) -> tuple[str, ...]:
    return tuple(NAME.findall(named[named.lastindex or 0]))


def _outline(head: str) -> str:
    outline, changed = _DECORATION.sub(" ", _PARENTHESES.sub("@", head)).lstrip(), 1
    while changed:
        outline, changed = _ANGLES.subn(" ", outline)
    return outline


def _skip(pattern: re.Pattern[str], code: str, start: int) -> int:
    if match := pattern.match(code, start):
        return match.end()
    raise ValueError(f"unbalanced braces at {code[start : start + 80]!r}")
