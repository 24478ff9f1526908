"""Users' text as it is published: with no control characters, and without the judging machine's layout."""

import os
import re
from pathlib import Path

from harness.core.text import printable

# The judge ends a message with where the log is, which is of no use to a reader elsewhere.
_LOG = re.compile(r"(\nFull log:|; its output is in) /.*/log\.txt$")
_START = r"(?:(?<![\w./<)\]…-])|(?<=-[IL])|(?<=file://))"  # not inside a relative path, a URL or a tag
_FOLDERS = r"""(?:[^\s/'"<>:,()]+/)"""


def spelt_out(text: str) -> str:
    """Escape control characters, which are invalid in SVG and can reorder the text around them.
    `printable` is slow, so it runs only on the few lines that have any."""
    return text if text.replace("\n", "").isprintable() else "\n".join(map(_line_spelt_out, text.split("\n")))


def _line_spelt_out(line: str) -> str:
    line = line.expandtabs(4)
    return line if line.isprintable() else printable(line)


def without_local_paths(message: str, workspace_root: Path) -> str:
    """A path in the workspace becomes relative to it. Any other absolute path keeps only its last name."""
    message = _LOG.sub("", message)
    # Match the workspace and home folders literally: they may hold spaces, which _FOLDERS does not match.
    message = re.sub(f"{_START}{re.escape(str(workspace_root))}/", "", message)
    if home := os.path.expanduser("~").rstrip("/"):  # noqa: PTH111  (Path.home raises where there is none)
        message = re.sub(rf"{_START}{re.escape(home)}(?![\w-])", "~", message)
    return re.sub(f"{_START}~?/{_FOLDERS}+", "…/", message)
