"""A record's messages without the layout of the machine that made them."""

import os
import re
from pathlib import Path

# The judge ends a message with where the log is, which is of no use to a reader elsewhere.
_LOG = re.compile(r"(\nFull log:|; its output is in) /.*/log\.txt$")
_START = r"(?:(?<![\w./<)\]…-])|(?<=-[IL])|(?<=file://))"  # not inside a relative path, a URL or a tag
_FOLDERS = r"""(?:[^\s/'"<>:,()]+/)"""


def without_local_paths(message: str, workspace_root: Path) -> str:
    """A path in the workspace becomes relative to it. Any other absolute path keeps only its last name."""
    message = _LOG.sub("", message)
    # These two are matched as they are spelt, since they may hold spaces.
    message = re.sub(f"{_START}{re.escape(str(workspace_root))}/", "", message)
    if home := os.path.expanduser("~").rstrip("/"):  # noqa: PTH111  (Path.home raises where there is none)
        message = re.sub(rf"{_START}{re.escape(home)}(?![\w-])", "~", message)
    return re.sub(f"{_START}~?/{_FOLDERS}+", "…/", message)
