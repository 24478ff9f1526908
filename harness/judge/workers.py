"""A judge's workers. On a GPU each is slow to start and to end, so both overlap other work."""

import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness.judge.worker_process import WorkerProcess
from harness.sandbox.builds import BuildFolder, spare_folder
from harness.sandbox.confinement import Sandbox
from harness.sandbox.nursery import Nursery


class Workers:
    keeps_a_spare = False

    def __init__(self, nursery: Nursery, sandbox: Sandbox, spares: Path, device_identity: str) -> None:
        self._start = partial(WorkerProcess, nursery, sandbox)
        self._spares, self._device_identity = spares, device_identity
        self._spare: Future[WorkerProcess] | None = None
        self._aside = ThreadPoolExecutor(1)  # the judge need not wait for a spare's two forks
        self._ending: list[WorkerProcess] = []

    def start_spare(self) -> None:
        if self._spare is None:
            self._spare = self._aside.submit(self._start, self._device_identity, spare_folder(self._spares))

    def take(self, folder: BuildFolder) -> WorkerProcess:
        """A fresh worker in `folder`, which must be open. The spare is used if there is one."""
        spare, self._spare = self._spare, None
        worker = spare.result() if spare else None
        if worker and not _move(worker, folder):
            worker = None
        worker = worker or self._start(self._device_identity, folder)
        worker.wait_until_ready()
        if self.keeps_a_spare:
            self.start_spare()
        return worker

    def take_without_gpu(self, folder: BuildFolder) -> WorkerProcess:
        worker = self._start("", folder)
        worker.wait_until_ready()
        return worker

    def retire(self, worker: WorkerProcess) -> None:
        self.wait_for_retired()
        worker.kill()
        self._ending.append(worker)

    def wait_for_retired(self) -> None:
        """Wait until the retired workers' memory is free."""
        while self._ending:
            self._ending.pop().close()


def _move(worker: WorkerProcess, folder: BuildFolder) -> bool:
    """False if the spare has died or its folder was pruned while it waited."""
    spare = worker.folder
    try:
        worker.wait_until_ready()  # a starting worker opens its folder by path, so do not move it yet
        if worker.is_running:
            folder.take_over(spare)
            worker.folder = folder
            return True
    except OSError:
        folder.open()  # part of it may have moved
    worker.close()
    shutil.rmtree(spare.root, ignore_errors=True)
    return False
