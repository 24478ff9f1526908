"""What holds for every request and reply, whatever its route."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from harness.hosting.intake import MAX_SOURCE_BYTES
from harness.hosting.refusals import NotAllowed

MAX_BODY_BYTES = 2 * MAX_SOURCE_BYTES  # room for base64
_TOO_LARGE = (
    f"the request is over this server's limit of {MAX_BODY_BYTES // 2**20} MiB, "
    f"for {MAX_SOURCE_BYTES // 2**20} MiB of source; shrink the file"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the rest is in each page's <meta> tag
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guards:
    """Caps a body as it is read, and adds the headers that every reply has."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared, received = int(Headers(scope=scope).get("content-length", 0)), 0

        async def capped() -> Message:
            nonlocal received
            if declared <= MAX_BODY_BYTES:
                message = await receive()
                if (received := received + len(message.get("body", b""))) <= MAX_BODY_BYTES:
                    return message
            raise HTTPException(413, _TOO_LARGE)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await self._app(scope, capped, with_headers)


async def refuse_other_sites(request: Request) -> None:
    """Stop CSRF by headers that no page can forge. A SameSite cookie alone would let in another port of
    this host. Browsers send Sec-Fetch-Site only over TLS and to localhost, so Origin is the fallback."""
    if request.method in ("GET", "HEAD"):
        return
    if site := request.headers.get("sec-fetch-site"):
        is_ours = site == "same-origin"
    else:
        origin = request.headers.get("origin")
        is_ours = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not is_ours:
        raise NotAllowed("this form was sent from another site; open the page here, and send it from there")
