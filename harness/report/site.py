"""The report's files, by name. The same records always give the same bytes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jinja2 import Environment

from harness.core.errors import UsageError
from harness.core.model import Run
from harness.ranking.boards import Board
from harness.report import names
from harness.report.contents import TaskResults, task_results
from harness.report.listings import Listing, changes, read_listings
from harness.report.plots import record_plot, throughput_plot
from harness.report.record import record_steps
from harness.report.templating import make_environment
from harness.workspace.folder import Workspace
from harness.workspace.standings import Standings
from harness.workspace.store import Store

Files = Iterator[tuple[str, str]]


def build_site(workspace: Workspace, standings: Standings) -> dict[str, str]:
    boards = standings.boards()
    runs = standings.store.runs()
    tasks = task_results(_descriptions(workspace), runs, boards)
    numbers = {
        (task.name, variant.name, version.source_hash): version.number
        for task in tasks
        for variant in task.variants
        for version in variant.versions
    }

    def page_of(run: Run) -> str:
        number = numbers[run.task, run.submission, run.source_hash]
        return names.version_page(run.task, run.submission, number)

    environment = make_environment(workspace.root)
    environment.globals |= {"tasks": tasks, "runs": runs, "page_of": page_of}
    files = {
        page: environment.get_template(page).render()
        for page in ("index.html", "variants.html", "authors.html")
    }
    for task in tasks:
        files.update(_task_files(environment, task))
        files.update(_version_pages(environment, task, standings.store))
    return files


def _descriptions(workspace: Workspace) -> dict[str, str]:
    found = {}
    for name in workspace.task_names():
        with suppress(UsageError):  # `Standings` keeps the error, for the command to report
            found[name] = workspace.task(name).spec.description
    return found


def _task_files(environment: Environment, task: TaskResults) -> Files:
    sections = [_section(task, board) for board in task.current]
    yield names.task_page(task.name), environment.get_template("task.html").render(task=task, parts=sections)
    for section in sections:
        for kind in ("board", "throughput", "record"):
            if section[kind]:
                drawing = environment.get_template(f"{kind}.svg").render(section, standalone=True)
                yield names.plot_file(kind, section["board"]), drawing


def _section(task: TaskResults, board: Board) -> dict[str, Any]:
    runs = [run for run in task.runs if board.is_for(run)]
    steps = record_steps(runs)
    return {
        "board": board,
        "throughput": throughput_plot(board),
        "record": record_plot(runs, steps),
        "steps": steps,
    }


def _version_pages(environment: Environment, task: TaskResults, store: Store) -> Files:
    template = environment.get_template("submission.html")
    for variant in task.variants:
        previous: list[Listing] = []
        for version in variant.versions:
            listings = read_listings(store.source_folder(version.source_hash))
            changed = changes(previous, listings) if previous and listings else None
            page = template.render(
                task=task, variant=variant, version=version, listings=listings, changes=changed
            )
            yield names.version_page(task.name, variant.name, version.number), page
            previous = listings
