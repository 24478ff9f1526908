"""Running a submission in a process of its own, under an NVIDIA tool or none."""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from harness.core.errors import Failure, UsageError
from harness.core.model import Verdict
from harness.evaluator.orders import Order
from harness.judge.options import Limits, Options
from harness.judge.worker_process import WorkerProcess
from harness.probes.messages import ANSWER_FILE, MAX_ANSWER_BYTES, REQUEST_FILE, Answer, Purpose, Request
from harness.sandbox.builds import BuildFolder, claim_folder, open_cache
from harness.sandbox.nursery import Nursery, start_nursery
from harness.submission.requirements import check_can_run
from harness.task.loading import Case

if TYPE_CHECKING:
    from harness.devices.base import Hardware

DEFAULT_TIMEOUT_S = 600.0  # the tools slow a kernel down by up to a thousand times


class ToolError(UsageError):
    """The tool did not work here, which says nothing of the submission."""


@dataclass(frozen=True)
class Session:
    nursery: Nursery
    hardware: "Hardware"
    order: Order
    folder: BuildFolder
    options: Options

    def largest_case(self) -> Case:
        """The last benchmark, unless `--case` names another."""
        return self.options.select(self.order.task, self.hardware.info.kind)[-1]

    def run(self, purpose: Purpose, cases: Sequence[Case], tool: Sequence[str] = ()) -> Answer:
        """Raises Failure if the submission or its task fails."""
        submission, folder = self.order.submission, self.folder
        check_can_run(submission, self.hardware.info)
        folder.open()
        request = Request(purpose, self.order, tuple(cases), on_cpu=self.hardware.info.kind == "cpu")
        (folder.root / REQUEST_FILE).write_bytes(pickle.dumps(request))
        command = (*tool, sys.executable, "-P", "-m", "harness.probes.subject", str(folder.root))
        worker = WorkerProcess(self.nursery, self.hardware.identity, folder, submission, command)
        limit_s = self.options.timeout_s or DEFAULT_TIMEOUT_S
        ending = Failure(
            Verdict.RUNTIME_ERROR, f"{submission.origin}: the process exited instead of returning"
        )
        with closing(worker):
            worker.impose(Limits(limit_s, limit_s))
            try:
                worker.wait()
            except Failure as failure:
                ending = failure
        answer = self._read_answer()
        folder.close(reusable=bool(answer and answer.verdict))
        if answer is None and ending.verdict != Verdict.TIMEOUT:
            raise self.tool_error(f"{tool[0] if tool else 'Python'} could not start CUDA")
        if answer and answer.verdict == Verdict.ACCEPTED:
            return answer
        if answer and answer.verdict:
            ending = Failure(answer.verdict, answer.message)
        log = f"\nFull log: {folder.log}" if ending.verdict.blames_submission else ""
        raise Failure(ending.verdict, ending.message + log)

    def tool_error(self, problem: str) -> ToolError:
        lines = self.folder.log.read_text(errors="replace").strip().splitlines()
        cause = next((line for line in lines if line.startswith("==ERROR==")), "".join(lines[-1:]))
        return ToolError(f"{problem}: {cause.removeprefix('==ERROR== ')} (see {self.folder.log})")

    def _read_answer(self) -> Answer | None:
        path = self.folder.temp / ANSWER_FILE
        with suppress(OSError, msgspec.DecodeError):
            if path.is_file() and path.stat().st_size <= MAX_ANSWER_BYTES:
                return msgspec.json.decode(path.read_bytes(), type=Answer)
        return None


@contextmanager
def open_session(order: Order, options: Options, notify: Callable[[str], None]) -> Iterator[Session]:
    """A turn on a GPU. Its build folder is not the evaluation's, since its builds have line tables."""
    cache = open_cache()
    with start_nursery() as nursery:
        from harness.devices.choice import choose_gpu, turn_on
        from harness.devices.cuda import Card

        if (index := choose_gpu(options.device)) is None:
            raise UsageError("this command needs a GPU; run `harness doctor` to see what this machine has")
        card = Card(index)
        options.select(order.task, card.info.kind)  # a wrong --case is refused before any waiting
        with (
            turn_on(card.identity, f"cuda:{index}", notify),
            claim_folder(cache, f"{order.build_key(card.identity)}-lines") as folder,
        ):
            yield Session(nursery, card, order, folder, options)
