"""Deciding when a stored run can be reused instead of judging again."""

import platform
import sys
from pathlib import Path

from harness.core.machine import DeviceChoice
from harness.core.model import Run, Verdict
from harness.core.sources import content_hash
from harness.core.toolchain import BUILD_TOOLS
from harness.judge.request import RunRequest
from harness.sandbox.environment import passed_settings
from harness.sandbox.imports import are_unchanged, files_hash, usual_places

_PRELOADED = ("harness", "torch", "triton", "numpy")  # every worker has them before a submission asks


class Setup:
    """A device and its toolchain: what a run depends on, apart from its task and its files."""

    def __init__(
        self, device: DeviceChoice, libraries: dict[str, str], software: str, on_cluster: bool
    ) -> None:
        self._device, self._libraries, self.software = device, libraries, software
        place = None if on_cluster else card_hash(device)  # on a cluster, any card of the model will do
        tools = [Path(found).stat() for tool in BUILD_TOOLS if (found := tool.find())]
        packages = {entry.name for folder in sys.path for entry in Path(folder).glob("*.dist-info")}
        self._facts = (
            (place, device.info, device.usable_bytes, libraries, sorted(packages)),
            [(tool.st_size, int(tool.st_mtime)) for tool in tools],
        )

    def hash_for(self, request: RunRequest) -> str:
        """The key for reusing a run. Empty unless the run is a full ranked one, as no other is reused."""
        facts = (self._facts, request.limits, self._device.info.timed_as(request.timing).method)
        return content_hash({"setup": ascii(facts).encode()}) if request.options.ranks else ""

    def standing_run(self, request: RunRequest) -> Run | None:
        """The first of the request's earlier runs that a new one would only repeat."""
        wanted = request.task.version, request.submission.source_hash
        for run in request.earlier:
            is_alike = self._settles(run, request) if request.resumes else run.setup == self.hash_for(request)
            if (run.task_version, run.source_hash) == wanted and is_alike and self._has_same_imports(run):
                return run
        return None

    def _settles(self, run: Run, request: RunRequest) -> bool:
        """To resume `harness score`, any GPU of the model will do. A timeout flag retries timeouts."""
        options, device = request.options, self._device.info.timed_as(request.timing)
        if run.verdict == Verdict.TIMEOUT and (options.timeout_s or options.build_timeout_s):
            return False
        # A baseline's failure leaves its whole problem unjudged, so it is always tried again.
        is_final = run.verdict == Verdict.ACCEPTED or (run.counts and not options.is_the_reference)
        ran_here = (run.device.name, run.device.method) == (device.name, device.method)
        return is_final and ran_here and run.libraries == self._libraries

    def _has_same_imports(self, run: Run) -> bool:
        """An older record does not say what it imported."""
        imports = run.imports
        return imports is not None and imports.software == self.software and are_unchanged(imports)


def software_hash() -> str:
    """Hash the files of the preloaded packages, since an editable install changes without a new version."""
    files = files_hash(place for package in _PRELOADED for place in usual_places(package))
    return content_hash({"software": ascii((files, passed_settings())).encode()})


def card_hash(device: DeviceChoice) -> str:
    """A hash and not the card's UUID, since records are published."""
    identity = platform.node() if device.info.kind == "cpu" else device.identity
    return content_hash({"card": identity.encode()})[:8]
