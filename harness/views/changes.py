"""Comparisons, histories and source diffs for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from harness.core.model import BoardKey, Estimate
from harness.core.sources import decoded_lines
from harness.core.text import case_label
from harness.ranking import figures
from harness.ranking.history import Version, deciding_run
from harness.ranking.ratios import Comparison, indistinguishable
from harness.submission.files import Submission
from harness.views.diffs import MAX_COMPARISONS, DiffTooCostly, unified_diff
from harness.views.tables import print_table, say

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def print_comparison(console: Console, comparison: Comparison) -> None:
    where = f"{comparison.task} on {comparison.device}{', stored runs' if comparison.stored else ''}"
    say(console, f"\n{comparison.submission} against {comparison.baseline} ({where})", "bold")
    headers = ("case", "baseline µs", "time µs", "ratio", "95% interval", "finding")
    rows = (
        (
            case_label(case.args),
            figures.microseconds(case.baseline_us),
            figures.microseconds(case.median_us),
            f"{case.ratio:.4f}",
            f"{case.ratio_low:.4f} to {case.ratio_high:.4f}",
            case.finding,
        )
        for case in comparison.cases
    )
    print_table(console, headers, rows, left=("case", "finding"))


def print_history(
    console: Console, title: str, versions: Sequence[Version], current_hash: str | None
) -> None:
    headers = ("version", "run on", "verdict", "score µs", "95%", "change")
    for device in dict.fromkeys(run.device.name for version in versions for run in version.runs):
        say(console, f"\n{title} on {device}", "bold")
        print_table(console, headers, _history_rows(versions, device), left=("run on", "verdict", "change"))
    if current_hash:
        now = next((version.number for version in versions if version.source_hash == current_hash), None)
        say(console, f"The file now is version {now}." if now else "The file as it is now has not been run.")


def _history_rows(versions: Sequence[Version], device: str) -> Iterator[list[str]]:
    before: dict[BoardKey, tuple[int, Estimate]] = {}
    for version in versions:
        if not (runs := [run for run in version.runs if run.device.name == device]):
            continue
        run = deciding_run(runs)
        times = ["", "", ""]
        if run.score:
            times[:2] = figures.microseconds(run.score.median_us), figures.plus_minus(run.score)
            if run.board in before:
                number, score = before[run.board]
                change = f"{run.score.median_us / score.median_us - 1:+.1%} on"
                times[2] = f"{'ties' if indistinguishable(score, run.score) else change} @{number}"
            before[run.board] = version.number, run.score
        yield [str(version.number), f"{run.finished.astimezone():%Y-%m-%d %H:%M}", run.verdict, *times]


def print_diff(console: Console, before: Submission, after: Submission) -> None:
    old, new = (
        {source.name: decoded_lines(source.content) for source in side.sources} for side in (before, after)
    )
    if old == new:
        say(console, f"\n{before.name} and {after.name} have the same source.")
    for name in sorted(old.keys() | new.keys()):
        try:
            lines = unified_diff(old.get(name, []), new.get(name, []))
        except DiffTooCostly:
            say(console, f"{name} differs, and is over the limit of {MAX_COMPARISONS:,} line comparisons.")
            continue
        for line in lines and [f"--- {before.name}: {name}", f"+++ {after.name}: {name}", *lines]:
            say(console, line, _DIFF_STYLES.get(line[:1], ""))
