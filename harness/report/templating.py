"""The templates' environment. Everything that a template prints is escaped."""

import base64
import hashlib
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.core.text import case_label, count, printable
from harness.ranking import figures
from harness.report import contents, names, plots
from harness.report.highlighting import highlighted_lines
from harness.report.redaction import without_local_paths


def make_environment(workspace_root: Path) -> Environment:
    environment = Environment(
        loader=PackageLoader("harness.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_spelt_out,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= {
        "case_label": case_label,
        "clip": _clip,
        "counted": count,
        "moment": _moment,
        "public": partial(without_local_paths, workspace_root=workspace_root),
        "us": figures.microseconds,
    }
    # Each page carries its styles, and the policy allows those alone: no script, and nothing fetched.
    style = environment.get_template("style.css").render()
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment.globals |= {
        "style": Markup(style),
        "style_hash": f"sha256-{digest}",
        "contents": contents,
        "figures": figures,
        "highlighted_lines": highlighted_lines,
        "names": names,
        "plots": plots,
    }
    return environment


def _spelt_out(value: object) -> object:
    """A control character is not valid in SVG, and some reorder the text around them."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _clip(text: str, most: int) -> str:
    """SVG text neither wraps nor clips."""
    return text if len(text) <= most else text[: most - 1] + "…"


def _moment(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
