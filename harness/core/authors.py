"""When two spellings of a name are one person."""

import unicodedata
from functools import lru_cache

_UNSEEN = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))  # invisible; found in pasted names


@lru_cache(2**14)
def person(name: str) -> str:
    """Normalise a name. Compare authors only through this, since older records hold names as typed."""
    return " ".join(unicodedata.normalize("NFC", name.translate(_UNSEEN)).split())
