"""Talking to a server, with the standard library alone."""

import http.client
import os
import re
import ssl
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from harness.core.errors import UsageError
from harness.core.files import write_whole_unlocked
from harness.core.text import quoted

TOKEN_SETTING = "HARNESS_TOKEN"
TIMEOUT_S = 60.0
MAX_REPLY_BYTES = 32 * 2**20
_PASSING_FAULTS = (502, 503, 504)  # what a proxy answers while the server restarts


class Unreachable(UsageError):
    """The server did not answer, so a retry may succeed."""


class _Refusal(msgspec.Struct):
    detail: str


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following a redirect could send the token to another host."""

    def redirect_request(self, *_: Any) -> None:
        return None


@dataclass(frozen=True)
class Client:
    url: str
    token: str = field(repr=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]{1,200}", self.token):
            raise UsageError(
                "that is not a token; copy the one from the organiser again, with nothing around it"
            )

    def ask(self, route: str, kind: Any, document: object = None) -> Any:
        """GET the route, or POST `document` if there is one. Returns the JSON reply, decoded as `kind`."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        body = None if document is None else msgspec.json.encode(document)
        try:
            request = urllib.request.Request(f"{self.url}/api/{route}", body, headers)
            with urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_S) as reply:
                return msgspec.json.decode(reply.read(MAX_REPLY_BYTES), type=kind)
        except urllib.error.HTTPError as refusal:
            raise self._refused(refusal) from None
        except (msgspec.DecodeError, ValueError, http.client.InvalidURL):
            raise UsageError(f"{self.url} did not answer as kernel-harness does; check the address") from None
        except (OSError, http.client.HTTPException) as error:
            if isinstance(cause := getattr(error, "reason", error), ssl.SSLCertVerificationError):
                remedy = "If it is the organiser's own, name its file in SSL_CERT_FILE"
                raise UsageError(f"{self.url} has a certificate that is not trusted here. {remedy}") from None
            raise Unreachable(
                f"cannot reach {self.url}: {cause}. Check the address, and that it is running"
            ) from None

    def _refused(self, refusal: urllib.error.HTTPError) -> UsageError:
        try:
            detail = msgspec.json.decode(refusal.read(MAX_REPLY_BYTES), type=_Refusal).detail
        except (msgspec.DecodeError, ValueError, OSError):
            answer = f"{self.url} answered {refusal.code} {refusal.reason}"
            if refusal.code in _PASSING_FAULTS:
                return Unreachable(f"{answer}; its server may be down, so try again later")
            moved = f", and points to {to}" if (to := refusal.headers.get("Location")) else ""
            return UsageError(f"{answer}{moved}; check the address")
        is_from_setting = refusal.code == 401 and self.token == os.environ.get(TOKEN_SETTING, "").strip()
        return UsageError(detail + f". It came from {TOKEN_SETTING}" * is_from_setting)


def checked_url(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url := text.strip().rstrip("/"), re.IGNORECASE):
        raise UsageError(f"expected an address such as http://localhost:8000, got `{quoted(text)}`")
    return re.sub(r"/(sign-in|submit|mine|[\w-]+\.html)$", "", url)  # the address may be copied from a page


def client_for(text: str) -> Client:
    url = checked_url(text)
    if not (token := os.environ.get(TOKEN_SETTING, "").strip() or _logins().get(url)):
        raise UsageError(f"no token for {url}; run `harness login {url}`, or set {TOKEN_SETTING}")
    return Client(url, token)


def save_login(client: Client) -> Path:
    """Each token is kept under its server's address, so that it is never sent to another server."""
    (path := _logins_file()).parent.mkdir(parents=True, exist_ok=True)
    path.parent.chmod(0o700)
    write_whole_unlocked(
        path, msgspec.json.format(msgspec.json.encode(_logins() | {client.url: client.token})) + b"\n"
    )
    path.chmod(0o600)
    return path


def _logins_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "kernel-harness", "logins.json")


def _logins() -> dict[str, str]:
    path = _logins_file()
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, str]) if path.exists() else {}
    except (msgspec.DecodeError, ValueError) as error:
        raise UsageError(f"{path} is damaged ({error}); delete it, and run `harness login` again") from None
