"""Judging on a Ray cluster. Ray schedules; each job is the local judge's work on one order."""

import logging
import os
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.model import Run
from harness.core.sources import content_hash
from harness.core.text import count
from harness.evaluator.evaluation import local_bench
from harness.evaluator.orders import Deliver, Judge, Listener, Order
from harness.judge.options import Options

RETRIES = 3  # after a lost node or a killed judge. A submission's own crash is a verdict, and is returned.
SILENCE_S = 10.0
CONNECT_S = 5.0  # Ray itself tries a dead address for many minutes, in silence
_WARM = ExitStack()  # never closed: the nursery ends with its process


@contextmanager
def cluster_judge(address: str) -> Iterator[Judge]:
    """A program that has already started Ray keeps its own connection."""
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
        yield _judge
        return
    own = {"include_dashboard": False} if address == "local" else {}
    try:
        if head := re.fullmatch(r"(?:ray://)?([^/]+):([0-9]+)", address):
            socket.create_connection((head[1].strip("[]"), int(head[2])), CONNECT_S).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except Exception as error:  # Ray has many kinds, for a wrong address, version or token
        cause = str(error).partition("\n")[0]
        raise UsageError(
            f"cannot use Ray at `{address}`: {cause}\nGive `local`, or the HOST:PORT that `ray start` printed"
        ) from None
    try:
        yield _judge
    finally:
        ray.shutdown()


def _judge(orders: Sequence[Order], options: Options, listener: Listener, deliver: Deliver) -> None:
    import ray

    resources = ray.cluster_resources()
    on_gpu = options.device == "cuda" or (options.device == "auto" and "GPU" in resources)
    kind = "GPU" if on_gpu else "CPU"
    slots = f"{count(int(resources.get(kind, 0)), kind)}{'' if on_gpu else ' (no GPU is used)'}"
    listener.notify(f"Evaluating {count(len(orders), 'submission')} on a Ray cluster with {slots}.")
    # A process that has started CUDA is tied to its card, so a GPU job gets a new one.
    job = ray.remote(num_cpus=1, num_gpus=int(on_gpu), max_calls=int(on_gpu), max_retries=RETRIES)(
        _judge_on_node
    )
    places = {job.remote(order, options, _code_hash()): place for place, order in enumerate(orders)}
    try:
        while places:
            finished, _ = ray.wait(list(places), timeout=SILENCE_S)
            for result in finished:
                place = places.pop(result)
                deliver(place, _collect(result, orders[place]))
            if not finished:
                free = count(int(ray.cluster_resources().get(kind, 0)), kind)
                listener.progress("Ray", f"{len(places):,} left, on {free}")
    finally:
        for result in places:
            ray.cancel(result)


def _collect(result: Any, order: Order) -> Run:
    import ray

    try:
        run: Run = ray.get(result)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        lines = str(cause).strip().splitlines()
        raise UsageError(
            f"the cluster could not judge {order.submission.origin}: {lines[0] if lines else repr(cause)}\n"
            "Every node needs this release of kernel-harness. Run the command again to go on from here"
        ) from None
    return run


def _judge_on_node(order: Order, options: Options, callers_code: str) -> Run:
    if callers_code != _code_hash():
        raise UsageError(f"the node {os.uname().nodename} has other code than the caller")
    runs: list[Run] = []
    _warm_judge()([order], options, Listener(), lambda _, run: runs.append(run))
    return runs[0]


@cache
def _warm_judge() -> Judge:
    return _WARM.enter_context(local_bench()).judge


@cache
def _code_hash() -> str:
    package = Path(__file__).parents[1]
    names = (path.relative_to(package) for path in package.rglob("*.py"))
    return content_hash(
        {str(name): (package / name).read_bytes() for name in names if name.parts[0] != "bundled"}
    )
