"""A scored run as one page, with the fast_p curve of each level."""

from collections.abc import Sequence
from pathlib import Path

from harness.report import plots
from harness.report.axes import Axis, linear_axis
from harness.report.templating import make_environment
from harness.scoring.metrics import fast_p
from harness.scoring.results import Result
from harness.views.scores import findings, labelled_levels, score_table, tally

HIGHEST_P = 3.0


def score_page(run_folder: Path, results: Sequence[Result], setting: str) -> str:
    x = linear_axis(0, HIGHEST_P, plots.LEFT, plots.RIGHT)
    y = linear_axis(0, 100, plots.BOTTOM, plots.TOP)
    curves = {label: _curve(own, x, y) for label, own in labelled_levels(results).items()}
    return (
        make_environment(run_folder)
        .get_template("score.html")
        .render(
            name=run_folder.resolve().name,
            setting=setting,
            table=score_table(results),
            tally=tally(results),
            findings=list(findings(results)),
            results=[result for result in results if not result.unjudged],
            curves=curves,
            x=x,
            y=y,
        )
    )


def _curve(results: Sequence[Result], x: Axis, y: Axis) -> str:
    """The SVG path of fast_p, which steps down at the speed-up of each problem's first answer."""
    firsts = [result.first for result in results if not result.unjudged]
    steps = sorted({min(answer.speedup or 1e-9, HIGHEST_P) for answer in firsts} | {HIGHEST_P})
    path = f"M{x.at(0)} {y.at(100 * fast_p(firsts, 0))}"
    return path + "".join(f"H{x.at(p)}V{y.at(100 * fast_p(firsts, p))}" for p in steps)
