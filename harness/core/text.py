"""Wording shared by messages and tables, and users' text made safe to show and compare."""

import unicodedata
from collections.abc import Mapping
from functools import lru_cache

_UNSEEN = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))  # invisible; found in pasted names
_KEPT = "\n\u200c\u200d"  # Persian and Indic words are spelt with the two joiners


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal."""
    return "".join(c if c.isprintable() or c in _KEPT else ascii(c)[1:-1] for c in text.expandtabs(4))


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def both_ends(text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    return f"{text[: characters // 2]} ... {text[-characters // 2 :]}"


def quoted(text: str, characters: int = 80) -> str:
    """A user's value, as a message can show it."""
    return one_line(both_ends(text, characters))


def first_line(text: str) -> str:
    return text.partition("\n")[0]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def memory_size(nbytes: float) -> str:
    return f"{nbytes / 2**30:,.1f} GiB" if nbytes >= 2**30 else f"{nbytes / 2**20:,.1f} MiB"


def case_label(args: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in args.items())


@lru_cache(2**14)
def person(name: str) -> str:
    """Normalise a name. Compare authors only through this, since older records hold names as typed."""
    return " ".join(unicodedata.normalize("NFC", name.translate(_UNSEEN)).split())
