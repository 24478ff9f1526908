"""What a new user meets: doctor, names, edited files, and a workspace that cannot be written."""

import json
import re
import subprocess

import pytest
import yaml

import harness
from harness.core.toolchain import NVCC
from harness.sandbox.confinement import sandbox_level
from tests.support import HONEST, REPOSITORY, in_private_mounts


def findings(run):
    lines = (re.fullmatch(r"(\w+) +(.{1,18}?)  +(.*)", line) for line in run.stdout.splitlines())
    return {line[2]: (line[1], line[3]) for line in lines if line}


def test_doctor_runs_a_kernel_of_each_kind_and_leaves_the_workspace_alone(site, device):
    run = site.run("doctor", "--device", device)
    found = findings(run)
    assert run.returncode == 0, run.stdout
    assert sandbox_level() in found["isolation"][1] and found["PyTorch kernel"][1].startswith("right on")
    if device == "cpu":
        assert found["Triton kernel"][0] == found["CUDA kernel"][0] == "limited"
        assert "interpreter" in found["Triton kernel"][1] and "needs a GPU" in found["CUDA kernel"][1]
    else:
        assert found["Triton kernel"][1].startswith("right on")
        assert NVCC.lack or found["CUDA kernel"][1].startswith("right on")
    assert [path.name for path in site.root.iterdir()] == ["tasks"]


@pytest.mark.skipif(bool(NVCC.lack), reason="needs nvcc")
def test_doctor_finds_a_compiler_that_is_there_and_does_not_work(site):
    run = site.run("doctor", "--device=cpu", env={"CC": "false", "CXX": "false"})
    assert run.returncode == 2 and findings(run)["CUDA kernel"][0] == "broken", run.stdout
    assert findings(run)["PyTorch kernel"][0] == "ok"


def test_a_read_only_workspace_and_a_full_cache_are_said_at_once_with_the_next_step(site, tmp_path):
    site.add(mine=HONEST)
    (cache := tmp_path / "cache").mkdir()
    script = f'mount -t tmpfs -o size=64k full {cache}; mount -o bind,ro "$PWD" "$PWD"; cd "$PWD"; "$@"'
    options = {"wrapper": in_private_mounts(script), "env": {"XDG_CACHE_HOME": str(cache)}}
    run = site.run("doctor", **options)
    (workspace, first_step), (builds, second_step) = findings(run)["workspace"], findings(run)["build cache"]
    assert (run.returncode, workspace, builds) == (2, "broken", "broken")
    assert "Read-only" in first_step and "XDG_CACHE_HOME" in second_step
    run = site.run("eval", **options)
    assert run.returncode == 2 and "--no-record" in run.stderr and not run.stdout


def test_eval_takes_a_name_and_the_board_marks_what_has_changed_since(site):
    site.add(kept=HONEST, edited=HONEST, renamed=HONEST, unnamed=HONEST)
    assert sorted(site.evaluate("kept", "grayscale/edited", "renamed")) == ["edited", "kept", "renamed"]
    site.add(edited=HONEST + "# faster")
    (folder := site.root / "submissions" / "grayscale").joinpath("renamed.py").rename(folder / "new.py")

    (board,) = json.loads(site.run("board", "--json").stdout)["boards"]
    files = {entry["submission"]: entry["file"] for entry in board["entries"]}
    assert files == {"kept": "current", "edited": "edited", "renamed": "missing"}
    (written,) = yaml.safe_load((site.root / "leaderboard.yaml").read_bytes())["boards"]
    marks = {entry["submission"]: entry.get("marks", "") for entry in written["entries"]}
    assert "edited" in marks["edited"] and "no file" in marks["renamed"] and "edited" not in marks["kept"]
    assert re.search("renamed .* no file", site.run("board").stdout)


def test_a_name_that_is_unknown_or_in_two_tasks_is_told(site):
    assert "no submission has that name" in site.run("eval", "nobody").stderr
    run = site.run("eval", "torch_compile", cwd=REPOSITORY)
    assert run.returncode == 2 and "--task with one of: add_rmsnorm, grayscale, row_scan" in run.stderr


def test_version_make_doctor_and_a_task_list_that_fits(site):
    assert site.run("--version").stdout == f"kernel-harness {harness.__version__}\n"
    planned = subprocess.check_output(["make", "-n", "doctor", "PYTHON=py"], cwd=REPOSITORY, text=True)
    assert "py -m harness doctor" in planned
    listed = site.run(
        "task", "list", cwd=REPOSITORY, prelude="import os; os.environ['COLUMNS'] = '80'"
    ).stdout
    assert "lane64: version" in listed and max(map(len, listed.splitlines())) <= 80
