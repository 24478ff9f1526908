"""Problems in GPU MODE's format. The fixtures are our own."""

import itertools
import textwrap

import pytest
import yaml

from harness.core.model import Mode
from harness.formats.gpu_mode import SEED_BITS
from harness.task.seeds import SeedLayout, draw_seeds
from tests.support import HONEST, assert_verdict

SHARED = """
    import torch

    def close_to(reference, **tolerance):
        def check(data, output):
            passed = torch.allclose(output.double(), reference(data).double(), **tolerance)
            return passed, "" if passed else "the values differ"
        return check
"""
SORT = """
    import torch
    from utils import close_to

    def generate_input(size, seed):
        noise = torch.randn(size, generator=torch.Generator().manual_seed(seed))
        return (noise + seed).to(DEVICE), torch.empty(size, device=DEVICE)

    def ref_kernel(data):
        data[1][...] = data[0].sort().values
        return data[1]

    check_implementation = close_to(ref_kernel, rtol=1e-5)
"""
MIXED = """
    import dataclasses, torch

    @dataclasses.dataclass
    class Settings:
        shift: torch.Tensor
        nothing: None = None

    def generate_input(shape, masked, kind, seed):
        assert (shape, masked, kind) == ((4, 3), "False", "plain") and seed < 2**17
        return {
            "fp8": torch.randn(shape).to(DEVICE, torch.float8_e4m3fn).T,
            "layer": torch.nn.Linear(4, 2).to(DEVICE),
            "more": [Settings(torch.randn((), device=DEVICE)), torch.rand(1)],
        }

    def ref_kernel(data):
        settings, on_host = data["more"]
        assert on_host.device.type == "cpu" and not data["fp8"].is_contiguous()
        y = data["layer"](data["fp8"].float()) + settings.shift + on_host.item()
        return [y.sum(), y.max(dim=0), data["fp8"]]

    def check_implementation(data, output):
        if not isinstance(output, list):
            return "expected a list"
        total, (values, places), fp8 = output
        right_total, right_max, right_fp8 = ref_kernel(data)
        pairs = (total, right_total), (values, right_max.values), (places, right_max.indices)
        same = all(torch.allclose(*pair) for pair in pairs) and torch.equal(fp8.float(), right_fp8.float())
        return "" if same else "differs"
"""
HALVES = """
    import torch
    from utils import close_to

    def generate_input(size, seed):
        return torch.rand(size, device=DEVICE).half()

    def ref_kernel(data):
        return data * 2

    check_implementation = close_to(ref_kernel)
"""


def add_problem(site, name, reference, device="cpu", case=None, **keys):
    cases = [(case or {"size": 500}) | {"seed": 7}]
    files = {"submission.py": "@SUBMISSION@", "reference.py": "reference.py", "utils.py": "../utils.py"}
    spec = {
        "files": [{"name": name, "source": source} for name, source in files.items()],
        "lang": "py",
        "config": {"main": "eval.py"},
        "tests": cases,
        "benchmarks": cases,
    }
    site.write("problems/family/utils.py", SHARED)
    site.write(f"problems/family/{name}_py/reference.py", reference.replace("DEVICE", repr(device)))
    return site.write(f"problems/family/{name}_py/task.yml", yaml.safe_dump(spec | keys)).parent


def add_competition(site, *names):
    problems = [{"directory": f"family/{name}_py", "name": name, "gpus": ["H100"]} for name in names]
    file = site.write("problems/family.yaml", yaml.safe_dump({"name": "Family", "problems": problems}))
    return site.run("task", "add", file)


def test_a_problem_is_ranked_with_no_workspace_and_nothing_is_recorded(site, device, tmp_path):
    problem = add_problem(site, "sort", SORT, device)
    files = site.write("mine.py", HONEST), site.write("idle.py", "custom_kernel = lambda data: data[1]")
    results = site.evaluate(*files, "--task", problem, device=device, cwd=tmp_path)
    assert results["mine"]["score_us"] > 0
    assert_verdict(results["idle"], "wrong_answer", "the values differ")
    assert "nothing is recorded" in site.last.stderr
    assert not list(tmp_path.rglob("results"))


def test_a_problem_that_asks_for_determinism_gets_it_without_torchs_compiler(site):
    asks = """
        import sys
        torch.use_deterministic_algorithms(True)
        assert torch.are_deterministic_algorithms_enabled() and "torch._inductor" not in sys.modules
    """
    problem = add_problem(site, "halves", textwrap.dedent(HALVES) + textwrap.dedent(asks))
    file = site.write("mine.py", "custom_kernel = lambda x: x * 2")
    assert_verdict(site.judge(file, task=problem, mode=Mode.TEST)["mine"], "accepted")


def test_each_problem_keeps_its_own_verdict_or_says_why_it_cannot_run(site, device):
    add_problem(site, "mixed", MIXED, device, {"shape": [4, 3], "masked": False, "kind": "plain"})
    add_problem(site, "halves", HALVES, device)
    add_problem(site, "many", SORT, multi_gpu=True)
    add_problem(site, "vendor", "import absent_vendor_library")
    add_problem(site, "apart", "def score(): pass")
    add_problem(site, "hard_coded", SORT, "cuda")
    assert add_competition(site, "mixed", "halves", "many", "vendor", "apart", "hard_coded").returncode == 0
    as_tuple = "import reference\ncustom_kernel = lambda data: tuple(reference.ref_kernel(data))"
    site.add("mixed", as_list=HONEST, as_tuple=as_tuple)
    site.add("halves", doubles="custom_kernel = lambda x: x.double() * 2")
    site.add("halves", wrong_doubles="custom_kernel = lambda x: x.double() * 3")
    for name in ("many", "vendor", "apart", "hard_coded"):
        site.add(name, **{name: HONEST})

    results = site.judge(mode=Mode.TEST, device=device)
    assert_verdict(results["as_list"], "accepted")
    assert_verdict(results["as_tuple"], "wrong_answer", "expected a list")
    assert_verdict(results["many"], "skipped", "several GPUs")
    assert_verdict(results["vendor"], "skipped", "absent_vendor_library")
    assert_verdict(results["apart"], "skipped", "its own evaluator")
    assert_verdict(results["hard_coded"], *(("skipped", "GPU") if device == "cpu" else ("accepted",)))
    assert_verdict(results["doubles"], "accepted")
    assert_verdict(results["wrong_doubles"], "wrong_answer", "the values differ")


def test_a_large_output_in_a_wider_dtype_reaches_the_problems_checker(site, device):
    problem = add_problem(site, "halves", HALVES, device, {"size": 2**18})
    file = site.write("doubles.py", "custom_kernel = lambda x: x.double() * 2")
    assert_verdict(site.judge(file, task=problem, device=device)["doubles"], "accepted")


def test_the_hint_picks_the_task_unless_the_files_place_does(site):
    add_problem(site, "sort", SORT)
    add_competition(site, "sort")
    site.write(
        "loose.py", b"\xef\xbb\xbf#!POPCORN gpu A100\r\n#!POPCORN leaderboard sort\r\n" + HONEST.encode()
    )
    site.add(placed="#!POPCORN leaderboard sort\n" + HONEST)
    results = site.judge("loose.py", "submissions/grayscale/placed.py", mode=Mode.TEST)
    assert (results["loose"]["task"], results["placed"]["task"]) == ("sort", "grayscale")
    assert site.record("loose")["verdict"] == "accepted"

    site.write("stale.py", "#!POPCORN leaderboard sort_v0\n" + HONEST)
    refused = site.run("eval", "stale.py")
    assert refused.returncode == 2
    assert "`sort_v0`" in refused.stderr and "grayscale, sort" in refused.stderr


def test_adding_a_competition_replaces_no_task_and_can_be_repeated(site):
    for name in ("sort", "grayscale"):
        add_problem(site, name, SORT)
    for _ in range(2):
        added = add_competition(site, "grayscale", "absent", "sort")
        assert added.returncode == 2 and "1 of 3 problems added" in added.stdout
    assert "is another task" in added.stderr and "has no task.yml" in added.stderr
    assert (site.root / "tasks" / "sort").is_symlink() and not site.task.is_symlink()

    wrong = site.run("task", "add", site.task / "task.yml")
    assert wrong.returncode == 2 and "lists `problems`" in wrong.stderr


@pytest.mark.parametrize("flags", [(), ("--large-seeds",)])
def test_task_check_finds_that_a_large_seed_lets_unsorted_input_pass(site, flags):
    reference = SORT.replace("size, seed", "size, descending, seed")
    reference = reference.replace("device=DEVICE)", "device=DEVICE), torch.empty(999)")  # never used
    problem = add_problem(site, "sort", reference, case={"size": 500, "descending": False})
    checked = site.run("task", "check", problem, "--device", "cpu", *flags)
    assert ("data[0] passes the check as it is (for a sort, unsorted)" in checked.stdout) == bool(flags)
    assert checked.returncode == len(flags), checked.stdout
    assert '`descending` arrives as "True" or "False"' in checked.stdout


def test_small_seeds_do_not_repeat():
    seeds = list(itertools.islice(draw_seeds(5, SeedLayout(SEED_BITS, False)), 5000))
    assert len(set(seeds)) == 5000 and max(seeds) < 2**17
