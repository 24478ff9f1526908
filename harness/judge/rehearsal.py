"""Calling a kernel once on each case, for Triton's cache alone. Nothing is secret, checked or timed."""

import os
import pickle

from harness.devices.base import Hardware
from harness.devices.cpu import CpuDevice
from harness.devices.cuda import Card
from harness.judge.request import RunRequest
from harness.judge.task_code import TaskCode
from harness.sandbox.builds import BuildFolder
from harness.worker.loading import Loader
from harness.worker.startup import confine_to, settle_in

SEED = 1


def rehearse(folder: BuildFolder, device_identity: str, request_fd: int) -> None:
    with os.fdopen(request_fd, "rb") as file:
        request: RunRequest = pickle.load(file)
    settle_in(folder, device_identity)
    confine_to(folder)
    device: Hardware = CpuDevice() if device_identity == "cpu" else Card(0)
    loader = Loader(on_cpu=device_identity == "cpu")
    kernel = loader.load(folder, request.task.sources, request.submission.sources)
    code = TaskCode(request.task, device, loader.origins)
    for case in request.options.select(request.task, device.info.kind):
        kernel(code.draw(case, SEED))
