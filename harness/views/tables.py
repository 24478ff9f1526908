"""Boards and results for the terminal. Cells are `Text`, so users' words are never read as markup."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.core.model import Run, Verdict
from harness.core.text import case_label, count, one_line, printable
from harness.ranking import figures
from harness.ranking.boards import Board, Entry

_UNBOUNDED = 10_000  # columns; a row that is too wide wraps in the terminal rather than losing digits
_STYLES = {Verdict.ACCEPTED: "green", Verdict.SKIPPED: "yellow", Verdict.TASK_ERROR: "magenta"}


def say(console: Console, text: str | Text, style: str = "") -> None:
    console.print(Text(printable(text), style) if isinstance(text, str) else text, soft_wrap=True)


def print_table(
    console: Console,
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
    left: Sequence[str],
    dispensable: Sequence[str] = (),
) -> None:
    """Columns are right-aligned but for those in `left`. Empty ones are left out, and so, in a narrow
    terminal, are as many of `dispensable` as it takes."""
    rows = list(rows)
    columns = [(header, [one_line(row[index]) for row in rows]) for index, header in enumerate(headers)]
    columns = [(header, cells) for header, cells in columns if any(cells)]
    for unwanted in dispensable if console.is_terminal else ():
        if (
            sum(2 + max(map(len, [*header.splitlines(), *cells])) for header, cells in columns)
            > console.width
        ):
            columns = [column for column in columns if column[0] != unwanted]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for header, _ in columns:
        table.add_column(Text(printable(header)), justify="left" if header in left else "right")
    for row in zip(*(cells for _, cells in columns), strict=True):
        table.add_row(*map(Text, row))
    width, console.width = console.width, _UNBOUNDED
    console.print(table)
    console.width = width


def print_board(console: Console, board: Board) -> None:
    stale = f" (stale: measured on version {board.task_version} of the task; run these again)"
    say(console, f"\n{board.task} on {board.device}{stale if board.stale else ''}", "bold")
    cases = board.cases
    labels = [case_label(case.args).replace(" ", "\n") + ("" if case.ranked else "*") for case in cases]
    headers = ["rank", "submission", "score µs", "95%", "speed-up", *labels, "rate", "of light", "marks"]
    rows = (_row(entry, len(cases)) for entry in board.entries)
    print_table(console, headers, rows, left=("submission", "marks"), dispensable=[*labels, "rate"])
    legend = [
        f"Times in µs, by {board.method}.",
        "* Not ranked." if not all(case.ranked for case in cases) else "",
    ]
    legend.append(f"Speed-up is over {board.baseline}." if board.entries[0].speedup else "")
    legend.append(f"Rates are at {case_label(cases[-1].args)}." if cases and figures.rate(cases[-1]) else "")
    say(console, " ".join(filter(None, legend)), "dim")
    if board.left_out:
        say(console, figures.left_out_note(board.left_out), "yellow")
    if any(entry.file != "current" for entry in board.entries):
        say(
            console,
            "An entry marked `edited` or `no file` is of the source that was run; see `harness history`.",
            "dim",
        )


def _row(entry: Entry, case_count: int) -> list[str]:
    cases = entry.run.cases
    times = [figures.microseconds(case.time.median_us) for case in cases] + [""] * case_count
    light = figures.percent_of_light(cases[-1]) if cases else None
    return [
        str(entry.rank),
        entry.run.submission,
        figures.microseconds(entry.score.median_us),
        figures.plus_minus(entry.score),
        f"{entry.speedup:.3f}×" if entry.speedup else "",
        *times[:case_count],
        figures.rate(cases[-1]) if cases else "",
        f"{light:.1f}%" if light else "",
        ", ".join(entry.marks),
    ]


def print_result(console: Console, run: Run, unchanged: bool = False) -> None:
    line = Text.assemble(
        (f"{run.verdict:<14}", _STYLES.get(run.verdict, "red")), f"{run.task}/{run.submission}"
    )
    details = []
    if run.verdict == Verdict.SKIPPED:
        line.append(f"  {one_line(run.message)}")
    elif run.verdict != Verdict.ACCEPTED:
        details = run.message.splitlines()
    elif not run.cases:
        line.append(f"  checked, not timed: {run.message}")
    else:
        shown = run.cases[-1]
        if run.score:
            line.append(f"  {figures.microseconds(run.score.median_us)} µs {figures.plus_minus(run.score)}")
        else:
            line.append(
                f"  not ranked: {figures.microseconds(shown.time.median_us)} µs at {case_label(shown.args)}"
            )
        if run.device.kind == "cuda":
            line.append(f"  (host {shown.host_us:.0f} µs a call)", "dim")
        details = figures.remarks(run)
    if run.output and not run.verdict.blames_submission and (run.log or "") not in run.message:
        details.append(f"It printed {count(len(run.output.splitlines()), 'line')}; see {run.log}")
    if unchanged:
        line.append(f"  (unchanged since {run.finished.astimezone():%Y-%m-%d %H:%M})", "dim")
    say(console, line)
    for detail in details:
        say(console, f"    {detail}")


def summary(runs: Sequence[Run], recorded: bool) -> str:
    ranked = sum(run.score is not None for run in runs)
    tally = Counter(run.verdict for run in runs)
    parts = [
        f"{ranked} of {count(len(runs), 'submission')} ranked"
        + ("" if recorded or not ranked else " (not recorded)")
    ]
    if unranked := tally.pop(Verdict.ACCEPTED, 0) - ranked:
        parts.append(f"{unranked} only checked")
    parts += [f"{tally[verdict]} {verdict}" for verdict in Verdict if tally[verdict]]
    return "; ".join(parts) + "."
