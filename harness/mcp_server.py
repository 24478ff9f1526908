"""The tools that `harness mcp` gives a coding agent. Their docstrings are what the agent reads."""

import functools
import re
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio.to_thread
import msgspec
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

import harness
from harness import api
from harness.core.model import CaseResult, Run, Verdict
from harness.core.sources import decoded_lines
from harness.core.text import both_ends, first_line
from harness.ranking import figures
from harness.task.briefs import brief_of
from harness.task.schema import TASK_FILE
from harness.task.starters import starter_source
from harness.task.task import Task
from harness.views.documents import as_data
from harness.workspace.folder import find_workspace, require_workspace, resolve_task

Reply = dict[str, Any]
_Digits = Annotated[str, Field(pattern=r"^[0-9]{1,30}$")]

OUTPUT_CHARACTERS = 2000
MOST_TRIALS_SHOWN = 10
_INSTRUCTIONS = (
    "Checks and times GPU kernels in a sandbox. Call list_tasks, show_task and starter, then evaluate each "
    "version of your source. Only `ok: true` means that it is right. A `task` is a name from list_tasks, or "
    "the path of a KernelBench problem or of a SOL-ExecBench problem's folder."
)
_COMMAND = re.compile(r" To reproduce[:,] .*")  # it names a file, and the source came as text


class _Notes(api.Listener, threading.local):
    """What a terminal would be told, such as why a run was not recorded. Each thread has its own list, so
    that calls which run at once do not mix their notes."""

    def __init__(self) -> None:
        self.said: list[str] = []

    def notify(self, message: str) -> None:
        self.said.append(message)


class _Server(MCPServer):
    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """Refuse a misspelt argument, which the SDK would silently ignore."""
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := [each for each in arguments if each not in known]):
                takes = ", ".join(known) or "none"
                raise ToolError(f"{name} has no argument `{unknown[0]}`; it takes {takes}")
        return await super().call_tool(name, arguments, context)


class Tools:
    def __init__(self, evaluator: api.Evaluator, notes: _Notes) -> None:
        self._evaluator, self._notes, self._workspace = evaluator, notes, find_workspace()

    def list_tasks(self) -> Reply:
        """List the tasks of this workspace, each with a summary."""
        tasks = []
        for name in require_workspace().task_names():
            try:
                tasks.append({"name": name, "summary": " ".join(brief_of(self._task(name)).summary.split())})
            except api.UsageError as error:
                tasks.append({"name": name, "summary": str(error)})
        return {"tasks": tasks}

    def show_task(self, task: str) -> Reply:
        """Show a task's statement, shapes, cases, tolerance and reference code, and the times to beat."""
        code = {
            name: "\n".join(decoded_lines(text)) for name, text in brief_of(self._task(task)).code.items()
        }
        return self._evaluator.describe(task) | {"code": code}

    def starter(self, task: str, style: Literal["torch", "triton", "cuda", "ptx"] = "torch") -> Reply:
        """Give a source to start from. The torch one is already right, and the others say what to fill in."""
        return {"source": starter_source(self._task(task), style)}

    def evaluate(
        self,
        task: str,
        source: str,
        mode: Literal["ranked", "test"] = "ranked",
        case: int | None = None,
        from_case: int | None = None,
        seed: _Digits | int | None = None,
        name: str | None = None,
        record: bool = False,
    ) -> Reply:
        """Check and time a Python source. `test` only checks. To repeat a failure, give its `case`,
        `from_case` and `seed`, the seed as a string. With `record`, the run goes on the board under `name`.
        `skipped` means that nothing was checked."""
        self._notes.said.clear()
        run = self._evaluator.evaluate(
            source=source,
            task=task,
            name=name,
            record=record,
            mode=mode,
            case=case,
            from_case=from_case,
            seed=None if seed is None else int(seed),
        )
        return _run(run) | {"notes": list(self._notes.said)}

    def compare(self, task: str, sources: list[str], case: int | None = None) -> Reply:
        """Time 2 to 8 sources in turns, and say for each case whether each is faster than the first."""
        sides = (api.Candidate(source=each, name=f"source-{number}") for number, each in enumerate(sources))
        found = self._evaluator.compare(*sides, task=task, case=case)
        return {
            "ok": True,
            "comparisons": [{"source": number, "cases": each.cases} for number, each in enumerate(found, 1)],
        }

    def tune(self, task: str, source: str, values: dict[str, list[Any]], budget: int | None = None) -> Reply:
        """Try values of a source's top-level constants, such as {"BLOCK": [256, 512]}, and give the fastest
        that are right. At most `budget` settings are tried, or 100."""
        found = self._evaluator.tune(_candidate(source), values, task=task, budget=budget)
        trials = sorted(
            found["trials"], key=lambda each: (not each["in_final"], each["score_us"] or float("inf"))
        )
        return {
            "ok": bool(found["best"]),
            "best": found["best"] and _trial(found["best"]),
            "why_no_best": found["why_no_best"],
            "present": _trial(found["present"]),
            "tried": len(trials),
            "trials": list(map(_trial, trials[:MOST_TRIALS_SHOWN])),
            "best_by_case": found["best_by_case"],
        }

    def inspect(
        self, task: str, source: str, case: int | None = None, ptx: bool = False, sass: bool = False
    ) -> Reply:
        """Show each kernel's registers, shared memory, occupancy, spills and instructions. Needs a GPU."""
        return {"ok": True} | self._evaluator.inspect(
            _candidate(source), task=task, case=case, ptx=ptx, sass=sass
        )

    def profile(self, task: str, source: str, case: int | None = None) -> Reply:
        """Time each kernel of one call, and say what limits it. Needs a GPU."""
        return {"ok": True} | self._evaluator.profile(_candidate(source), task=task, case=case)

    def _task(self, task: str) -> Task:
        try:
            return resolve_task(self._workspace, task)
        except api.UsageError:
            if not (
                Path(task, TASK_FILE).exists() or (self._workspace and task in self._workspace.task_names())
            ):
                raise
        # What is wrong with a task.yml could quote a hidden test.
        raise api.UsageError(f"the task {task} is broken; its author can see why with `harness task check`")


def serve(device: str) -> None:
    """Over stdio, until the client closes it."""
    with api.Evaluator(device=device, listener=(notes := _Notes())) as evaluator:
        server = _Server(
            "kernel-harness", instructions=_INSTRUCTIONS, version=harness.__version__, log_level="WARNING"
        )
        tools = Tools(evaluator, notes)
        for name in vars(Tools):
            if not name.startswith("_"):
                server.add_tool(_as_tool(getattr(tools, name), tools._task))
        server.run()


def _as_tool(
    method: Callable[..., Reply], check_task: Callable[[str], Task]
) -> Callable[..., Awaitable[Reply]]:
    @functools.wraps(method)
    async def tool(**arguments: Any) -> Reply:
        call = functools.partial(method, **arguments)
        try:
            if "task" in arguments:
                check_task(arguments["task"])
            # Abandoned on a cancellation, so that a client that leaves need not wait for a run to end.
            return _without_empty(as_data(await anyio.to_thread.run_sync(call, abandon_on_cancel=True)))
        except api.Failure as failure:
            return {
                "ok": False,
                "verdict": failure.verdict.value,
                "message": _said(failure.verdict, failure.message),
            }
        except (api.UsageError, OSError) as error:
            raise ToolError(str(error)) from None

    return tool


def _candidate(source: str) -> api.Candidate:
    return api.Candidate(source=source, name="source")


def _run(run: Run) -> Reply:
    """`run.hidden` is left out on purpose."""
    failure = _without_empty(msgspec.to_builtins(run.failure)) if run.failure else {}
    if "seed" in failure:  # many clients read a JSON number as a double, which cannot hold it
        failure["seed"] = str(failure["seed"])
    return {
        "ok": run.verdict == Verdict.ACCEPTED,
        "verdict": run.verdict,
        "message": _said(run.verdict, run.message),
        "failure": failure or None,
        "device": run.device.name,
        "score_us": run.score and round(run.score.median_us, 3),
        "cases": list(map(_case, run.cases)),
        "tolerance_used": run.tolerance_used and round(run.tolerance_used, 3),
        "remarks": figures.remarks(run),
        "output": both_ends(run.output, OUTPUT_CHARACTERS),
    }


def _case(case: CaseResult) -> Reply:
    peak = figures.percent_of_peak(case)
    return _without_empty(
        {
            "args": case.args,
            "us": round(case.time.median_us, 3),
            "interval": figures.plus_minus(case.time),
            "rate": figures.rate(case),
            "percent_of_peak": peak and round(peak, 1),
            "limited_by": case.limited_by,
        }
    )


def _trial(trial: Reply) -> Reply:
    kept = {key: trial[key] for key in ("values", "verdict", "score_us")}
    return _without_empty(kept | {"message": _COMMAND.sub("", first_line(trial["message"]))})


def _said(verdict: Verdict, message: str) -> str:
    return "Not checked, so not known to be right: " * (verdict == Verdict.SKIPPED) + _COMMAND.sub(
        "", message
    )


def _without_empty(reply: Reply) -> Reply:
    return {key: value for key, value in reply.items() if value not in (None, "", [], ())}
