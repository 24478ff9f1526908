"""What a submission declares that it needs, in comments such as `# harness: requires sm>=90`."""

import codecs
import re
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement

from harness.errors import Failure
from harness.model import DeviceInfo, Verdict
from harness.sources import SourceFile
from harness.toolchain import NVCC_REMEDY, find_nvcc

_DECLARATION = re.compile(rb"\s*#\s*harness\s*:(.*)", re.IGNORECASE)
_EXAMPLES = "`gpu`, `sm>=90`, `nvcc` or a package such as `triton>=3.6,<3.9`"


def check_requirements(entry: SourceFile, device: DeviceInfo) -> None:
    """Raise `skipped` for the first need that this machine does not meet."""
    for requirement in _declared(entry):
        if lack := _lack(requirement, device):
            raise Failure(Verdict.SKIPPED, lack)


def _declared(entry: SourceFile) -> list[Requirement]:
    requirements = []
    for number, line in enumerate(entry.content.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        if match := _DECLARATION.match(line):
            text = match[1].partition(b"#")[0].decode(errors="replace").strip().lower()
            try:
                if not text.startswith("requires "):
                    raise InvalidRequirement(text)
                requirements.append(Requirement(text.removeprefix("requires ")))
            except InvalidRequirement:
                raise Failure(
                    Verdict.BUILD_ERROR,
                    f"{entry.origin}:{number}: expected `# harness: requires` and one of {_EXAMPLES}; "
                    "give each need its own line",
                ) from None
    return requirements


def _lack(requirement: Requirement, device: DeviceInfo) -> str | None:
    name = requirement.name
    if re.fullmatch(r"sm_?\d+", name):  # nvcc's way to name one architecture
        return _lack(Requirement(f"sm=={name.lstrip('sm_')}"), device)
    if name in ("gpu", "cuda", "sm", "nvcc") and device.kind == "cpu":
        return "needs a GPU, and this run is on the CPU"
    if name in ("gpu", "cuda"):
        return None
    if name == "nvcc":
        return None if find_nvcc() else NVCC_REMEDY
    if name == "sm":
        met = requirement.specifier.contains(str(device.architecture))
        return None if met else f"needs {requirement}, and {device.name} is sm {device.architecture}"
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        return f"needs the package {requirement}, which is not installed"
    if requirement.specifier.contains(version, prereleases=True):
        return None
    return f"needs {requirement}, and {version} is installed"
