"""Why a GPU that is present cannot be used, and the remedy."""

import shlex
import sys
from collections.abc import Sequence

from harness.core.driver import Driver, has_card, torch_requirement

OLDEST_DRIVER = (12, 0)
OLDEST_CARD = 70


def why_torch_sees_none(driver: Driver | None, torch_cuda: str | None) -> str | None:
    """Why torch sees no GPU, or None if the driver shows none either."""
    if driver and driver.error and has_card():
        return (
            f"its driver does not start ({driver.error}). Look at it with nvidia-smi; "
            "after an update of the driver, restart the machine"
        )
    if not (driver and driver.architectures):
        return None
    runs = f"its driver runs CUDA {driver.cuda[0]}.{driver.cuda[1]} at most"
    if driver.cuda < OLDEST_DRIVER:
        return f"{runs}. Update the driver to 525 or later"
    if not torch_cuda:
        return f"this torch is built without CUDA. {_reinstall(driver)}"
    if int(torch_cuda.partition(".")[0]) > driver.cuda[0]:
        return f"{runs}, and this torch is built with CUDA {torch_cuda}. {_reinstall(driver)}"
    return f"torch cannot start CUDA. See why with `{_python()} -c 'import torch; torch.cuda.init()'`"


def why_torch_has_no_code(architecture: int, built_for: Sequence[str], driver: Driver | None) -> str | None:
    """`built_for` is as torch lists it. Machine code runs on later cards of its generation, PTX on any."""
    for entry in built_for:
        kind, _, number = entry.rstrip("af").partition("_")
        if int(number) <= architecture and (kind == "compute" or int(number) // 10 == architecture // 10):
            return None
    if architecture < OLDEST_CARD:
        return f"it is sm_{architecture}, and the torch on PyPI has no code for a card older than a V100"
    return f"this torch has no code for sm_{architecture}. {_reinstall(driver)}" if built_for else None


def _reinstall(driver: Driver | None) -> str:
    return f"Run `{_python()} -m pip install --force-reinstall {shlex.quote(torch_requirement(driver))}`"


def _python() -> str:
    return shlex.quote(sys.executable)
