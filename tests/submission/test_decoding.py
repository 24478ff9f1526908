"""A source is shown as Python reads it, however it was saved."""

import pytest

from harness.core.sources import decoded_lines

LINES = ["# café", "x = '\f\u2028'"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_line_ends_and_a_byte_order_mark_change_nothing(encoding, line_end):
    assert decoded_lines(line_end.join([*LINES, ""]).encode(encoding)) == LINES


def test_a_declared_encoding_is_followed():
    assert decoded_lines("# coding: latin-1\n# café".encode("latin-1"))[1] == "# café"


@pytest.mark.parametrize(
    ("content", "last"),
    [
        (b"// a header\n// caf\xe9", "// caf\ufffd"),
        (b"# coding: none\nx", "x"),
        (b"# coding: hex\nx", "x"),
        (b"# coding: unicode_escape\n\\ud800", "\\ud800"),
    ],
)
def test_a_file_that_python_cannot_read_is_still_shown(content, last):
    assert decoded_lines(content)[1:] == [last]
