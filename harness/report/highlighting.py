"""Source as HTML. Pygments escapes the text, and style.css colours its classes."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

import pygments
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.token import String

Tokens = Iterable[tuple[Any, str]]

_LANGUAGES = {".py": "python", ".ptx": "ptx"} | dict.fromkeys(
    (".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp"), "cuda"
)
_SIGNS_OF_CUDA = ("__global__", "__device__", "#include")


def highlighted_lines(name: str, text: str) -> list[Markup]:
    language = _LANGUAGES.get(PurePosixPath(name).suffix, "text")
    tokens = _tokens(language, text)
    if language == "python":
        tokens = _with_inline_cuda(tokens)
    html = pygments.format(tokens, HtmlFormatter(nowrap=True))
    return [Markup(line) for line in html.splitlines()]


def _tokens(language: str, text: str) -> Tokens:
    # Lexers expect a last newline, which is then taken off again.
    *tokens, (kind, last) = get_lexer_by_name(language, stripnl=False).get_tokens(text + "\n")
    return [*tokens, (kind, last.removesuffix("\n"))]


def _with_inline_cuda(tokens: Tokens) -> Iterator[tuple[Any, str]]:
    """A `load_inline` kernel is one long string to Python, and it is the part that people come to read."""
    for is_string, group in groupby(tokens, lambda token: token[0] in String and token[0] not in String.Doc):
        parts = list(group)
        text = "".join(value for _, value in parts)
        opening, newline, rest = text.partition("\n")
        body, last_newline, closing = rest.rpartition("\n")
        if is_string and any(sign in body for sign in _SIGNS_OF_CUDA):
            yield String, opening + newline
            yield from _tokens("cuda", body)
            yield String, last_newline + closing
        else:
            yield from parts
