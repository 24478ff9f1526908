"""File names made from users' text: plain ASCII, short, and the same from one report to the next."""

import re
from functools import lru_cache

from harness.core.sources import content_hash
from harness.ranking.boards import Board, Entry

MAX_WORD_CHARACTERS = 60
TAG_DIGITS = 16  # 64 bits: nobody can choose a name that takes over another's page


def task_page(task: str) -> str:
    return f"task-{_slug(task, identity=(task,))}.html"


def version_page(task: str, submission: str, number: int) -> str:
    return f"submission-{_slug(f'{task} {submission}', identity=(task, submission))}-v{number}.html"


def author_page(person: str) -> str:
    return f"author-{_slug(person, identity=(person,))}.html"


def pair_page(board: Board, lower: Entry, upper: Entry) -> str:
    """The page keeps its name when the two entries swap ranks."""
    pair = sorted([lower.run.submission, upper.run.submission])
    return f"pair-{_slug(' '.join([board.task, *pair]), identity=(board_name(board), *pair))}.html"


def board_name(board: Board) -> str:
    """A current board keeps its name when its task is edited and run again."""
    identity = (board.task, board.device, board.method, board.entries[0].run.id if board.stale else "")
    return _slug(f"{board.task} {board.device}", identity + board.left_out)


def plot_file(kind: str, board: Board) -> str:
    return f"{kind}-{board_name(board)}.svg"


@lru_cache(2**16)  # called for every link on every page
def _slug(text: str, identity: tuple[str, ...]) -> str:
    """Readable words, then a hash. The hash tells apart names that differ only in case or punctuation."""
    words = "-".join(re.findall(r"[a-z0-9_]+", text.lower()))[:MAX_WORD_CHARACTERS]
    tag = content_hash({"name": ascii(identity).encode()})[:TAG_DIGITS]
    return f"{words}-{tag}".lstrip("-")
