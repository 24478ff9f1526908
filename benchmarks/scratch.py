"""A throwaway grayscale workspace, and a way to print a figure beside its target."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

REPOSITORY = Path(__file__).resolve().parent.parent
RUNGS = REPOSITORY / "submissions" / "grayscale"


class Scratch:
    def __init__(self, root: Path) -> None:
        self.root = root

    def start(self, *args: str | Path, **options: Any) -> subprocess.Popen[bytes]:
        path = os.pathsep.join(filter(None, (str(REPOSITORY), os.environ.get("PYTHONPATH"))))
        command = [sys.executable, "-m", "harness", *map(str, args)]
        return subprocess.Popen(command, cwd=self.root, env=os.environ | {"PYTHONPATH": path}, **options)

    def evaluate(self, *paths: Path) -> dict[str, Any]:
        """Each submission's result on the first GPU, by name."""
        stdout, _ = self.start(
            "eval", "--json", "--device=cuda:0", *paths, stdout=subprocess.PIPE
        ).communicate()
        return {result["submission"]: result for result in json.loads(stdout)["results"]}

    def add(self, name: str, source: str) -> Path:
        path = self.root / "submissions" / "grayscale" / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        return path

    def records(self) -> list[Any]:
        return [json.loads(path.read_bytes()) for path in self.root.glob("results/runs/*.json")]


@contextmanager
def scratch_workspace(sizes: Sequence[int]) -> Iterator[Scratch]:
    """The grayscale task with these sizes ranked, and one test."""
    with tempfile.TemporaryDirectory() as folder:
        task = Path(folder, "tasks", "grayscale")
        shutil.copytree(REPOSITORY / "tasks" / "grayscale", task)
        cases = {"tests": [{"size": 130}], "benchmarks": [{"size": size} for size in sizes]}
        spec = yaml.safe_load((task / "task.yml").read_bytes()) | cases
        (task / "task.yml").write_text(yaml.safe_dump(spec | {"cpu": None, "unranked_benchmarks": []}))
        yield Scratch(Path(folder))


class Report:
    def __init__(self) -> None:
        self._misses = 0

    def line(self, figure: str, target: str, met: bool) -> None:
        print(f"{'met ' if met else 'MISS'}  {figure}  (target: {target})", flush=True)
        self._misses += not met

    def exit(self) -> None:
        sys.exit(1 if self._misses else 0)
