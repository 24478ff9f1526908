"""Judging on a Ray cluster: one long-lived actor for each GPU, which runs what a local slot does."""

import logging
import os
import re
import socket
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from harness.core.errors import Failure, UsageError
from harness.core.sources import content_hash
from harness.core.text import count, first_line
from harness.engine.local import LocalBackend
from harness.engine.tickets import POLL_S, Batch, JudgeLost, Observer
from harness.judge.messages import AnyJob

CONNECT_S = 5.0  # Ray itself tries a dead address for many minutes, in silence


class RayBackend:
    builds_at_once = 1  # nothing is prebuilt: a node builds when it runs the job

    def __init__(self, address: str, device: str) -> None:
        self._own_connection = _connect(address)
        import ray

        self._device = "auto" if device == "all" else device  # an actor sees one card
        on_gpu = device in ("cuda", "all") or (device == "auto" and "GPU" in ray.cluster_resources())
        self._resource = "GPU" if on_gpu else "CPU"
        self._actors = ray.remote(num_cpus=1, num_gpus=int(on_gpu))(NodeJudge)
        self._slots = 0

    def introduce(self, listener: Observer) -> None:
        unused = "" if self._resource == "GPU" else " (no GPU is used)"
        listener.notify(
            f"Evaluating on a Ray cluster with {count(self._capacity(), self._resource)}{unused}."
        )

    def device_names(self) -> list[str]:
        return [f"Ray {self._resource}"] * self._capacity()

    def new_slots(self, wanted: int) -> Sequence["RaySlot"]:
        """Add slots up to the cluster's capacity. An empty cluster gets one, which waits for a node."""
        more = min(wanted, max(self._capacity(), 1)) - self._slots if wanted > self._slots else 0
        self._slots += max(more, 0)
        return [RaySlot(lambda: self._actors.remote(self._device)) for _ in range(more)]

    def local_slots(self) -> tuple[()]:
        return ()

    def close(self) -> None:
        import ray

        if self._own_connection:
            ray.shutdown()

    def _capacity(self) -> int:
        import ray

        return int(ray.cluster_resources().get(self._resource, 0))


class RaySlot:
    def __init__(self, new_actor: Callable[[], Any]) -> None:
        self._new_actor = new_actor
        self._actor: Any = None

    def wait_until_ready(self, is_closed: Callable[[], bool]) -> None:
        """Take no job until Ray has placed the actor. After a lost node, that may never happen."""
        import ray

        if self._actor is None:
            self._actor = self._new_actor()
            placed = self._actor.__ray_ready__.remote()
            while not is_closed() and not ray.wait([placed], timeout=POLL_S)[0]:
                pass

    def run(self, job: AnyJob, batch: Batch, more_to_come: bool) -> object:
        import ray

        try:
            result = self._actor.run.remote(job, _code_hash())
            while not ray.wait([result], timeout=POLL_S)[0]:
                batch.pause()
            return ray.get(result)
        except ray.exceptions.RayError as error:
            self.close()
            cause = getattr(error, "cause", None) or error
            lines = str(cause).strip().splitlines()
            message = (
                f"the cluster could not judge {job.requests[0].submission.origin}: "
                f"{lines[0] if lines else repr(cause)}\nEvery node needs this release of kernel-harness. "
                "Run the command again to go on from here"
            )
            raise (
                UsageError(message) if isinstance(error, ray.exceptions.RayTaskError) else JudgeLost(message)
            ) from None
        except BaseException:
            self.close()  # killing the actor stops its job
            raise

    def close(self) -> None:
        import ray

        if self._actor is not None:
            ray.kill(self._actor)
        self._actor = None


class NodeJudge:
    """The Ray actor. The processes that it starts end when it does."""

    def __init__(self, device: str) -> None:
        self._backend = cache(lambda: LocalBackend(device, stays_warm=True, for_many=True, on_cluster=True))

    def run(self, job: AnyJob, callers_code: str) -> object:
        if callers_code != _code_hash():
            raise UsageError(f"the node {os.uname().nodename} has other code than the caller")
        try:
            return self._backend().local_slots()[0].run(job, Batch(), more_to_come=False)
        except Failure as failure:  # of a side in a comparison
            return failure


def _connect(address: str) -> bool:
    """False if the program has already started Ray, and keeps its own connection."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if re.fullmatch(r"local|(localhost|127\.0\.0\.1):[0-9]+", address):
        # Despite its name, this is what keeps Ray on loopback, on Linux too. Ray reads it when imported.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        import ray
    except ModuleNotFoundError:
        raise UsageError(
            "--ray needs the ray extra; run `pip install ray`, or `pip install '.[ray]'` in a checkout"
        ) from None
    if ray.is_initialized():
        return False
    own = {"include_dashboard": False} if address == "local" else {}
    try:
        if head := re.fullmatch(r"(?:ray://)?([^/]+):([0-9]+)", address):
            socket.create_connection((head[1].strip("[]"), int(head[2])), CONNECT_S).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except Exception as error:  # Ray has many kinds, for a wrong address, version or token
        cause = first_line(str(error))
        raise UsageError(
            f"cannot use Ray at `{address}`: {cause}\nGive `local`, or the HOST:PORT that `ray start` printed"
        ) from None
    return True


@cache
def _code_hash() -> str:
    package = Path(__file__).parents[1]
    names = (path.relative_to(package) for path in package.rglob("*.py"))
    return content_hash(
        {str(name): (package / name).read_bytes() for name in names if name.parts[0] != "bundled"}
    )
