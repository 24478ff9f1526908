"""The kinds of reply."""

from typing import Any

import msgspec
from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse

from harness.hosting.contest import Contest
from harness.hosting.edition import Edition, Key
from harness.hosting.outcomes import Status

LISTED, MOST_LISTED = 50, 200  # submissions in one reply


def json_reply(document: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(document), status, media_type="application/json")


def page(contest: Contest, template: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(contest.publisher.edition().site.render(template, **values), status)


def listing_page(contest: Contest, template: str, statuses: list[Status], **values: Any) -> Response:
    return page(contest, template, statuses=statuses, has_more=len(statuses) == LISTED, **values)


def go_to(own_page: str) -> Response:
    return RedirectResponse(own_page, 303)


def sign_in_page(contest: Contest, then: str, problem: str = "", status: int = 200) -> Response:
    return page(contest, "sign_in.html", status, then=then, problem=problem)


async def current_edition(contest: Contest) -> Edition:
    """This and `content_of` use the thread pool only if they must block: it is slow on a busy server."""
    return contest.edition_at_once() or await run_in_threadpool(contest.publisher.edition)


async def content_of(edition: Edition, key: Key) -> bytes:
    return edition.ready(key) or await run_in_threadpool(edition.content, key)
