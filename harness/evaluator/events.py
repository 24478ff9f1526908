"""What an evaluation tells its caller along the way."""

from collections.abc import Sequence

from harness.core.model import DeviceInfo, Run
from harness.workspace.selection import Selection


class Listener:
    """Receives an evaluation's events, in the calling thread. Override what you need."""

    def notify(self, message: str) -> None:
        """Something that the user should know, such as why a file was passed over."""

    def finished(self, run: Run, unchanged: bool) -> None:
        """One submission has its verdict. If `unchanged`, the run is an earlier one."""

    def selected(self, selections: Sequence[Selection]) -> None:
        """What is about to be evaluated."""

    def started(self, devices: Sequence[DeviceInfo]) -> None:
        """These devices of this machine will be used."""

    def progress(self, submission: str, step: str) -> None:
        """A step has begun."""
