"""A throwaway grayscale workspace, and a way to print a figure beside its target."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import yaml

from harness import api

REPOSITORY = Path(__file__).resolve().parent.parent
RUNGS = REPOSITORY / "submissions" / "grayscale"
GPU = os.environ.get("BENCHMARK_DEVICE", "cuda:0")  # `cpu` tries a benchmark itself, with no GPU

Result = TypeVar("Result")


def python_path(first: Path) -> str:
    """PYTHONPATH, with a folder put in front."""
    return os.pathsep.join(filter(None, (str(first), os.environ.get("PYTHONPATH"))))


class Scratch:
    def __init__(self, root: Path) -> None:
        self.root = root

    @property
    def environment(self) -> dict[str, str]:
        """For a process that imports this checkout's harness, and builds in this workspace's cache."""
        own = {"PYTHONPATH": python_path(REPOSITORY), "XDG_CACHE_HOME": str(self.root / "cache")}
        return os.environ | own

    def start(self, *args: str | Path, **options: Any) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "harness", *map(str, args)]
        settings = self.environment | {"PYTHONUNBUFFERED": "1"}
        return subprocess.Popen(command, cwd=self.root, env=settings, **options)

    def document(self, *args: str | Path, device: str = GPU) -> Any:
        """What a command prints with --json."""
        stdout, _ = self.start(*args, "--json", f"--device={device}", stdout=subprocess.PIPE).communicate()
        return json.loads(stdout or sys.exit(f"`harness {args[0]}` gave no result"))

    def evaluate(self, *args: str | Path, device: str = GPU) -> dict[str, Any]:
        """Each submission's result, by name."""
        return {
            result["submission"]: result for result in self.document("eval", *args, device=device)["results"]
        }

    @contextmanager
    def evaluator(self, device: str = GPU) -> Iterator[api.Evaluator]:
        with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(self.root / "cache")):
            evaluator = api.Evaluator(self.root, device)
        with evaluator:
            yield evaluator

    def add_shipped(self) -> None:
        for folder in ("tasks", "submissions"):
            shutil.copytree(REPOSITORY / folder, self.root / folder, dirs_exist_ok=True)

    def add_task(self, name: str, spec: str, reference: str) -> None:
        (folder := self.root / "tasks" / name).mkdir()
        (folder / "task.yml").write_text(spec)
        (folder / "reference.py").write_text(reference)

    def edit_task(self, **keys: object) -> None:
        path = self.root / "tasks" / "grayscale" / "task.yml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_bytes()) | keys))

    def add(self, name: str, source: str, task: str = "grayscale") -> Path:
        path = self.root / "submissions" / task / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        return path

    def records(self) -> list[Any]:
        return [json.loads(path.read_bytes()) for path in self.root.glob("results/runs/*.json")]


@contextmanager
def scratch_workspace(sizes: Sequence[int] = ()) -> Iterator[Scratch]:
    """An empty build cache, and the grayscale task: with these sizes ranked and one test, or as shipped."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Path(folder))
        shutil.copytree(REPOSITORY / "tasks" / "grayscale", scratch.root / "tasks" / "grayscale")
        if sizes:
            scratch.edit_task(tests=[{"size": 130}], benchmarks=[{"size": size} for size in sizes], cpu=None)
        yield scratch


def timed(work: Callable[..., Result], *args: object) -> tuple[float, Result]:
    started = time.monotonic()
    result = work(*args)
    return time.monotonic() - started, result


def median_seconds(passes: Callable[[], bool], repeats: int = 5) -> float:
    """Of calls made back to back, each of which must pass."""
    tries = [timed(passes) for _ in range(repeats)]
    if not all(passed for _, passed in tries):
        sys.exit("an evaluation that was being timed gave the wrong verdict")
    return statistics.median(seconds for seconds, _ in tries)


class Report:
    def __init__(self) -> None:
        self._misses = 0

    def line(self, figure: str, target: str, met: bool) -> None:
        print(f"{'met ' if met else 'MISS'}  {figure}  (target: {target})", flush=True)
        self._misses += not met

    def exit(self) -> None:
        sys.exit(1 if self._misses else 0)
