"""The queue, the users, everyone's submissions and the grades."""

import base64

from fastapi import APIRouter, Response

from harness.core.errors import UsageError
from harness.core.text import one_line
from harness.hosting.contest import Contest
from harness.hosting.roster import read_roster, token_sheet
from harness.hosting.users import Role, User
from harness.server.bodies import FormBody
from harness.server.callers import MaybeNumber, Organiser, Served
from harness.server.replies import LISTED, go_to, listing_page, page
from harness.views.sheets import grade_sheet

routes = APIRouter()


@routes.get("/queue")
def queue(contest: Served, user: Organiser, queued: int | None = None) -> Response:
    jobs = [*contest.queue.held(LISTED), *contest.queue.first(LISTED)]
    edition = contest.publisher.edition()
    return page(
        contest,
        "queue.html",
        user=user,
        queued=queued,
        devices=contest.devices(),
        problems=contest.problems(),
        task_names=list(edition.tasks),
        waiting=(contest.queue.uploads_waiting(), contest.queue.rejudgings_waiting()),
        jobs=[
            (
                job,
                contest.dispatcher.step_of(job),
                job.upload and contest.uploads.get(job.upload),
                edition.runs.get(job.rejudged or ""),
            )
            for job in jobs
        ],
    )


@routes.get("/submissions")
def submissions(
    contest: Served, user: Organiser, author: str = "", task: str = "", before: MaybeNumber = None
) -> Response:
    statuses = contest.outcomes.statuses(user, author or None, task or None, before, LISTED)
    wanted = {"author": author, "task": task}
    return listing_page(contest, "everyone.html", statuses, user=user, wanted=wanted)


@routes.post("/rejudge")
def rejudge(contest: Served, _: Organiser, form: FormBody) -> Response:
    return go_to(f"queue?queued={contest.rejudge(form['task'], everything=bool(form['everything']))}")


@routes.post("/stop-rejudging")
def stop_rejudging(contest: Served, _: Organiser) -> Response:
    contest.queue.drop_rejudgings()
    return go_to("queue")


@routes.post("/withdraw")
def withdraw(contest: Served, _: Organiser, form: FormBody) -> Response:
    return go_to(f"run-{contest.withdraw(form['task'], form['name']).id}")


@routes.get("/grades.csv")
def grades(contest: Served, _: Organiser) -> Response:
    saved = {"Content-Disposition": 'attachment; filename="grades.csv"'}
    return Response(grade_sheet(contest.grades()), headers=saved, media_type="text/csv")


@routes.get("/users")
def users(contest: Served, user: Organiser) -> Response:
    return _users_page(contest, user, None)


@routes.post("/add-user")
def add_user(contest: Served, user: Organiser, form: FormBody) -> Response:
    new, token = contest.users.add(form["name"], Role.ORGANISER if form["organiser"] else Role.COMPETITOR)
    return _users_page(contest, user, {new: token})


@routes.post("/add-roster")
def add_roster(contest: Served, user: Organiser, form: FormBody) -> Response:
    if len(form.files) != 1:
        raise UsageError("expected one CSV file; go back, and choose it")
    ((name, content),) = form.files.items()
    return _users_page(contest, user, contest.users.add_roster(read_roster(content, one_line(name[:100]))))


@routes.post("/revoke")
def revoke(contest: Served, user: Organiser, form: FormBody) -> Response:
    contest.users.revoke(form["name"])
    return go_to("users")


def _users_page(contest: Contest, user: User, tokens: dict[User, str] | None) -> Response:
    sheet = base64.b64encode(token_sheet(tokens or {})).decode()
    return page(contest, "users.html", user=user, users=contest.users.all(), tokens=tokens, sheet=sheet)
