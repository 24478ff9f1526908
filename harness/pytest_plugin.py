"""The pytest fixture `bench_kernel`. The harness itself is imported only once a test asks for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from harness.api import Evaluator, Runs

_TIMES = "kernel_times"  # a property of the test's report, since that is what pytest-xdist passes on


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("kernel-harness").addoption(
        "--kernel-device", default="auto", metavar="auto|cpu|cuda:N", help="Where bench_kernel runs."
    )


@pytest.fixture(scope="session")
def kernel_evaluator(request: pytest.FixtureRequest) -> Iterator[Evaluator]:
    """One warm `harness.api.Evaluator` for all the tests."""
    from harness import api

    try:
        evaluator = api.Evaluator(device=request.config.getoption("--kernel-device"))
    except api.UsageError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    with evaluator:
        yield evaluator


@pytest.fixture
def bench_kernel(request: pytest.FixtureRequest, kernel_evaluator: Evaluator) -> Callable[..., Runs]:
    """As `harness.api.bench`, but it fails the test if a function is wrong, or is under `min_speedup`."""
    from harness import api

    def bench(*functions: Callable[..., Any], min_speedup: float | None = None, **keywords: Any) -> Runs:
        __tracebackhide__ = True
        if min_speedup is not None and not (isinstance(min_speedup, int | float) and min_speedup > 0):
            pytest.fail(f"min_speedup: expected a number above 0, got {min_speedup!r}", pytrace=False)
        if "device" in keywords:
            pytest.fail("device: all tests share one; choose it with --kernel-device", pytrace=False)
        keywords["time_reference"] = min_speedup is not None or keywords.get("time_reference", False)
        try:
            runs = kernel_evaluator.bench(*functions, **keywords)
        except api.UsageError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        request.node.user_properties.append((_TIMES, runs.rows()))
        _demand(runs, min_speedup)
        return runs

    return bench


def _demand(runs: Runs, min_speedup: float | None) -> None:
    """Any failure comes before a skip. With a GPU nothing is skipped, or a broken set-up would pass."""
    from harness.ranking.ratios import falls_short

    __tracebackhide__ = True
    failures, unchecked = list[str](), list[str]()
    for run in runs:
        lacking = unchecked if run.device.kind == "cpu" else failures
        base = runs.reference
        if run.verdict != "accepted":
            (lacking if run.verdict == "skipped" else failures).append(f"{run.verdict}: {run.message}")
        elif run.cannot_tell:
            failures.append(f"{run.submission}: {run.message}. Choose inputs whose outputs differ more")
        elif not min_speedup:
            continue
        elif not base or (run.cases and not run.score):
            lacking.append(
                f"{run.submission} is right, but min_speedup needs a run with no mode, case or seed"
            )
        elif not (run.score and base.score):
            untimed = base if run.score else run
            lacking.append(
                f"{run.submission} is right, but has no speed-up: {untimed.submission}: {untimed.message}"
            )
        elif falls_short(base.score, run.score, min_speedup):
            speedup = f"{runs.speedup(run):.3f}× as fast as its reference"
            failures.append(f"{run.submission} is {speedup}, and must be {min_speedup:g}×\n{runs}")
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
    if unchecked:
        pytest.skip("\n".join(unchecked))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = (each for listed in terminalreporter.stats.values() for each in listed)
    rows = [
        [report.head_line, *row]
        for report in sorted(
            (each for each in reports if getattr(each, "when", "") == "call"), key=lambda each: each.start
        )
        for name, table in report.user_properties
        for row in (table if name == _TIMES else ())
    ]
    if rows:
        from harness.views.runs import HEADERS, rows_table

        terminalreporter.section("kernel times")
        terminalreporter.line(rows_table(("test", *HEADERS), rows))
