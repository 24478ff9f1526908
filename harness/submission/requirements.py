"""What a submission declares that it needs, in comments such as `# harness: requires sm>=90`."""

import codecs
import os
import re
from importlib import metadata
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from harness.core.errors import Failure
from harness.core.model import DeviceInfo, Verdict
from harness.core.nvcc import ARCHITECTURES_SETTING, find_nvcc, listed_architectures, nvcc_architectures
from harness.core.sources import SourceFile
from harness.core.toolchain import NVCC
from harness.submission.files import Submission

USUAL_ARCHITECTURE = 90
ON_THE_CPU = "needs a GPU, and this run is on the CPU"
_OF_A_GPU = ("gpu", "cuda", "sm", "nvcc")
_DECLARATION = re.compile(rb"\s*#\s*harness\s*:\s*requires?\b([^#]*)", re.IGNORECASE)
_OR_CPU = re.compile(r"\s+or\s+cpu$")
_ARCHITECTURE = re.compile(r"sm\s*(_|[<>=!]=|[<>]|)\s*(\d+)(\.\d)?[af]?")  # sm_90a, sm>=90, sm>=9.0
_EXAMPLES = "`gpu`, `sm>=90`, `nvcc`, `cuda>=12.4`, `python>=3.12` or a package such as `triton>=3.6,<3.9`"


class BuildTarget(NamedTuple):
    architecture: int | None  # None where CUDA cannot be compiled
    only_compiles: bool = False  # the submission requires a GPU, and there is none


def check_can_run(submission: Submission, device: DeviceInfo, libraries: dict[str, str]) -> None:
    """Raise the submission's refusal, or `skipped` for its first unmet requirement. Without a GPU, a
    submission whose CUDA can be compiled passes, so that it gets as far as compiling."""
    if submission.refusal:
        raise submission.refusal
    for requirement in _declared(submission.entry, device):
        architecture = device.architecture
        if requirement.name in _OF_A_GPU and not (
            architecture := build_target(submission, device, libraries).architecture
        ):
            raise Failure(Verdict.SKIPPED, ON_THE_CPU)
        if lack := _lack(requirement, libraries | {"sm": str(architecture)}):
            raise Failure(Verdict.SKIPPED, lack)


def build_target(submission: Submission, device: DeviceInfo, libraries: dict[str, str]) -> BuildTarget:
    """Without a GPU, pick the architecture nearest sm_90 that the file, nvcc and the arch list allow."""
    if device.kind != "cpu":
        return BuildTarget(device.architecture)
    declared = _declared(submission.entry, device)
    nvcc = find_nvcc() if submission.mentions("cpp_extension") and "cuda" in libraries else None
    possible = set(nvcc_architectures(nvcc)) if nvcc else set()
    listed = {number for number, _ in listed_architectures(os.environ.get(ARCHITECTURES_SETTING, ""))}
    allowed = (
        number
        for number in sorted(possible & listed or possible)
        if all(str(number) in need.specifier for need in declared if need.name == "sm")
    )
    return BuildTarget(
        min(allowed, key=lambda number: abs(number - USUAL_ARCHITECTURE), default=None),
        only_compiles=any(need.name in _OF_A_GPU for need in declared),
    )


def _declared(entry: SourceFile, device: DeviceInfo) -> list[Requirement]:
    requirements = []
    for number, line in enumerate(entry.content.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        if match := _DECLARATION.match(line):
            text, or_cpu = _OR_CPU.subn("", match[1].decode(errors="replace").strip().lower())
            try:
                requirement = _parse(text)
            except InvalidRequirement:
                raise Failure(
                    Verdict.BUILD_ERROR,
                    f"{entry.origin}:{number}: expected `# harness: requires` and one of {_EXAMPLES}; "
                    "give each need its own line",
                    file=entry.origin,
                    line=number,
                ) from None
            if not (or_cpu and device.kind == "cpu"):
                requirements.append(requirement)
    return requirements


def _parse(text: str) -> Requirement:
    if match := _ARCHITECTURE.fullmatch(text):
        operator, number = match[1].strip("_") or "==", match[2] + (match[3] or "")[1:]
        text = f"sm{operator}{number}"
    requirement = Requirement(text)
    versions = [specifier.version for specifier in requirement.specifier]
    if requirement.name == "sm" and not all(re.fullmatch(r"\d{2,3}", version) for version in versions):
        raise InvalidRequirement(text)
    if requirement.name in ("gpu", "nvcc") and versions:
        raise InvalidRequirement(text)
    return requirement


def _lack(requirement: Requirement, here: dict[str, str]) -> str | None:
    name = requirement.name
    if name == "gpu":
        return None
    if name == "nvcc":
        return NVCC.lack
    try:
        version = here.get(name) or metadata.version(name)
    except metadata.PackageNotFoundError:
        return f"needs the package {requirement}, which is not installed"
    if requirement.specifier.contains(version, prereleases=True):
        return None
    return f"needs {requirement}, and this machine has {name} {version}"
