"""The public pages, which are the report's own, and signing in."""

import re

from fastapi import APIRouter, Request, Response

from harness.hosting.contest import Contest
from harness.hosting.refusals import NotFound
from harness.hosting.users import SESSION_LIFE
from harness.server.bodies import FormBody
from harness.server.callers import FOR_VISITORS, SESSION_COOKIE, Served
from harness.server.replies import content_of, current_edition, go_to, sign_in_page

# Sign-in redirects only to a bare page name. All pages are at one level and use relative links, so that a
# proxy can serve them under any path.
_OWN_PAGE = re.compile(r"\w[\w.-]*(\?[\w=&%.+-]*)?", re.ASCII)

routes = APIRouter()


@routes.get("/sign-in")
def sign_in_form(contest: Served) -> Response:
    return sign_in_page(contest, "")


@routes.post("/sign-in")
def sign_in(request: Request, contest: Served, form: FormBody) -> Response:
    if not (user := contest.users.with_token(form["token"])):
        problem = "This server does not know that token. Check it, or ask the organiser for a new one."
        return sign_in_page(contest, form["then"], problem, 401)
    reply = go_to(form["then"] if _OWN_PAGE.fullmatch(form["then"]) else "submit")
    reply.set_cookie(
        SESSION_COOKIE,
        contest.users.begin_session(user),
        int(SESSION_LIFE.total_seconds()),
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",
    )
    return reply


@routes.post("/sign-out")
def sign_out(request: Request, contest: Served) -> Response:
    if secret := request.cookies.get(SESSION_COOKIE):
        contest.users.end_session(secret)
    reply = go_to("index.html")
    reply.delete_cookie(SESSION_COOKIE, httponly=True)
    return reply


@routes.api_route("/", methods=["GET", "HEAD"], dependencies=FOR_VISITORS)
async def front_page(request: Request, contest: Served) -> Response:
    return await _published(request, contest, "index.html", "text/html")


@routes.get("/{name}.html", dependencies=FOR_VISITORS)
async def public_page(request: Request, contest: Served, name: str) -> Response:
    return await _published(request, contest, f"{name}.html", "text/html")


@routes.get("/{name}.svg", dependencies=FOR_VISITORS)
async def plot(request: Request, contest: Served, name: str) -> Response:
    return await _published(request, contest, f"{name}.svg", "image/svg+xml")


async def _published(request: Request, contest: Contest, name: str, media_type: str) -> Response:
    edition = await current_edition(contest)
    if name not in edition.site:
        raise NotFound("there is no such page; start from the boards")
    headers = {"ETag": f'"{edition.made.timestamp()}"', "Cache-Control": "private, no-cache"}
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(await content_of(edition, name), headers=headers, media_type=media_type)
