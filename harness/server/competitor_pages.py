"""A competitor's pages: submitting a file, and reading the results of their own uploads."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from harness.core.errors import UsageError
from harness.core.model import Run
from harness.core.sources import Sources
from harness.hosting.contest import Contest
from harness.hosting.outcomes import Status
from harness.hosting.uploads import Upload
from harness.hosting.users import User
from harness.ranking.ratios import stored_ratios
from harness.report.listings import Listing, changes, listings_of
from harness.report.names import author_page
from harness.server.bodies import Form, FormBody, sent_in
from harness.server.callers import LARGEST_NUMBER, MaybeNumber, Number, Served, SignedIn
from harness.server.errors import status_of
from harness.server.replies import LISTED, go_to, listing_page, page
from harness.task.starters import STYLES

LINES_AROUND = 3

Picked = Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]

routes = APIRouter()


@routes.get("/submit")
def submit_form(
    contest: Served, user: SignedIn, task: str = "", style: str = "torch", edit: MaybeNumber = None
) -> Response:
    """The form is filled with the task's starter, or with the source of upload number `edit`."""
    if edit:
        upload = contest.outcomes.status(user, edit).upload
        fields = {
            "task": upload.task,
            "name": upload.name,
            "source": contest.outcomes.entry_text(user, upload),
        }
    elif task := task or next(iter(_open_tasks(contest)), ""):
        fields = {"task": task, "style": style, "source": contest.starter(task, style)}
    else:
        fields = {}
    return _form_page(contest, user, Form(fields, {}))


@routes.post("/submit")
def submit(contest: Served, user: SignedIn, form: FormBody) -> Response:
    try:
        return go_to(f"upload-{contest.submit(user, sent_in(form)).upload.id}")
    except UsageError as error:  # show the form again, so that what was typed is not lost
        return _form_page(contest, user, form, str(error), status_of(error))


@routes.get("/mine")
def mine(contest: Served, user: SignedIn, before: MaybeNumber = None) -> Response:
    statuses = contest.outcomes.statuses(user, user.name, None, before, LISTED)
    has_page = author_page(user.name) in contest.publisher.edition().site
    return listing_page(contest, "mine.html", statuses, user=user, has_page=has_page)


@routes.get("/upload-{number}")
def upload_page(contest: Served, user: SignedIn, number: Number) -> Response:
    status = contest.outcomes.status(user, number)
    return _outcome_page(contest, user, status.upload, status.run, status)


@routes.post("/cancel-{number}")
def cancel(contest: Served, user: SignedIn, number: Number) -> Response:
    contest.cancel(user, number)
    return go_to(f"upload-{number}")


@routes.get("/run-{run_id}")
def run_page(contest: Served, user: SignedIn, run_id: str) -> Response:
    """Shows any recorded run, even one with no upload, as from `harness submit` on the server's machine."""
    run = contest.outcomes.recorded_run(user, run_id)
    return _outcome_page(contest, user, run, run, None)


@routes.get("/compare")
def compare(
    contest: Served, user: SignedIn, pick: Annotated[list[Picked] | None, Query()] = None
) -> Response:
    if not pick or len(set(pick)) != 2:
        raise UsageError("expected two submissions to compare; go back, and tick two")
    older, newer = (contest.outcomes.status(user, number) for number in sorted(set(pick)))
    timed = [side.run for side in (older, newer) if side.run and side.run.score]
    return page(
        contest,
        "compare.html",
        older=older,
        newer=newer,
        ratios=stored_ratios(*timed) if len(timed) == 2 and timed[0].board == timed[1].board else (),
        changes=changes(*(_listings(contest.outcomes.sources(user, side.upload)) for side in (older, newer))),
    )


def _open_tasks(contest: Contest) -> list[str]:
    return [name for name, task in contest.publisher.edition().site.tasks.items() if task.brief]


def _form_page(contest: Contest, user: User, form: Form, problem: str = "", status: int = 200) -> Response:
    shown = {"open_tasks": _open_tasks(contest), "styles": STYLES, "devices": contest.devices()}
    return page(contest, "submit.html", status, user=user, form=form, problem=problem, **shown)


def _outcome_page(
    contest: Contest, user: User, of: Upload | Run, run: Run | None, status: Status | None
) -> Response:
    listings = _listings(contest.outcomes.sources(user, of))
    return page(
        contest,
        "outcome.html",
        user=user,
        status=status,
        run=run,
        is_published=bool(run and run.id in contest.publisher.edition().runs),
        can_cancel=bool(status and not (status.has_ended or contest.dispatcher.has(status.upload))),
        listings=listings,
        excerpt=_around_the_failure(run, listings) if run else [],
    )


def _listings(sources: Sources) -> list[Listing]:
    return listings_of((source.name, source.content) for source in sources)


def _around_the_failure(run: Run, listings: list[Listing]) -> list[tuple[int, str]]:
    """The numbered source lines around the failure. A lone file is not matched by name, since it is
    stored as ENTRY_FILE while messages use its author's name for it."""
    if (
        not (failure := run.failure)
        or not (failure.file and failure.line)
        or failure.file.startswith("tasks/")
    ):
        return []
    named = [each for each in listings if len(listings) == 1 or failure.file.endswith(f"/{each.name}")]
    lines = max(named, key=lambda each: len(each.name)).text.split("\n") if named else []
    return [
        (number, text) for number, text in enumerate(lines, 1) if abs(number - failure.line) <= LINES_AROUND
    ]
