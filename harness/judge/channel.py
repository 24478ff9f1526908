"""The judge's end of the socket to a worker. A worker cannot block the judge or exhaust its memory."""

import pickle
import select
import socket
import time
from collections.abc import Callable

import msgspec

from harness.worker.protocol import LENGTH_PREFIX, MAX_REPLY_BYTES, Reply, Request

LONG_WAIT_S = 0.05
_DECODER: msgspec.json.Decoder[Reply] = msgspec.json.Decoder(Reply)


class BadReply(Exception):
    """The worker sent what our own worker code never would."""


class Channel:
    """Raises TimeoutError past a deadline, and EOFError when the worker has ended."""

    def __init__(self, line: socket.socket, lifeline: socket.socket, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` is called now and then during a long wait."""
        self._meanwhile = meanwhile
        line.setblocking(False)
        self._line = line
        self._lifeline = lifeline
        self._received = bytearray()
        self._incoming = select.poll()
        self._incoming.register(line, select.POLLIN)

    def send(self, request: Request, fds: list[int], deadline: float) -> None:
        body = pickle.dumps(request)
        unsent = memoryview(LENGTH_PREFIX.pack(len(body)) + body)
        while unsent:
            self._wait(select.POLLOUT, deadline)
            try:
                sent = socket.send_fds(self._line, [unsent], fds) if fds else self._line.send(unsent)
            except ConnectionError:
                raise EOFError from None
            unsent, fds = unsent[sent:], []

    def receive_fd(self, deadline: float) -> int:
        """Only a worker's first message carries a descriptor, before any submission is loaded."""
        self._wait(select.POLLIN, deadline)
        if not (fds := socket.recv_fds(self._line, 1, 1)[1]):
            raise EOFError
        return fds[0]

    def receive(self, deadline: float, eagerly_s: float = 0.0) -> Reply:
        """Busy-poll for the first `eagerly_s`, since waking from sleep takes up to 100 µs."""
        until = min(time.monotonic() + eagerly_s, deadline)
        while time.monotonic() < until and not self._incoming.poll(0):
            pass
        self._fill(LENGTH_PREFIX.size, deadline)
        (length,) = LENGTH_PREFIX.unpack_from(self._received)
        if length > MAX_REPLY_BYTES:
            raise BadReply(f"it is over the limit of {MAX_REPLY_BYTES:,} bytes")
        self._fill(LENGTH_PREFIX.size + length, deadline)
        body, self._received = self._received[LENGTH_PREFIX.size :], bytearray()
        try:
            return _DECODER.decode(body)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise BadReply(str(error)[:200]) from None

    def _fill(self, nbytes: int, deadline: float) -> None:
        while len(self._received) < nbytes:
            try:
                chunk = self._line.recv(nbytes - len(self._received))
            except BlockingIOError:
                self._wait(select.POLLIN, deadline)
                continue
            except ConnectionError:
                raise EOFError from None
            if not chunk:
                raise EOFError
            self._received += chunk

    def _wait(self, event: int, deadline: float) -> None:
        poll = select.poll()
        poll.register(self._line, event)
        # A worker's child can hold the socket open, so also watch for the keeper's report of its exit.
        poll.register(self._lifeline, select.POLLIN)
        while not (ready := dict(poll.poll(1000 * min(max(deadline - time.monotonic(), 0), LONG_WAIT_S)))):
            if time.monotonic() >= deadline:
                raise TimeoutError
            self._meanwhile()
        if self._line.fileno() not in ready:
            raise EOFError
