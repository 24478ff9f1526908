"""`harness task new` and `harness task check`."""

import re

import pytest

from tests.support import Site, assert_verdict

TOLERANCE = "tolerance: {atol: 1e-5}\n"
DRAW = "torch.rand(n)"
CLOSE = "torch.allclose(output, data[0] * 3)"


def task(draw=DRAW, reference="data[1].copy_(data[0] * 3)", passes=None, keys=TOLERANCE + "out_buffers: [1]"):
    code = f"import torch\ndef generate_input(n, seed): return {draw}, torch.empty(n)\n"
    code += f"def ref_kernel(data): return {reference}\n"
    if passes:
        code += f"def check_implementation(data, output): return bool({passes}), 'no'\n"
        keys = keys.removeprefix(TOLERANCE)
    return "tests: [{n: 500}]\nbenchmarks: [{n: 600}]\n" + keys, code


FAULTY = {
    "zeros": (task(draw="torch.rand(n) * 1e-7"), "an output of zeros passes"),
    "untouched": (
        task(reference="data[0].add_(1e-7)", keys=TOLERANCE + "in_place: [0]\nout_buffers: [1]"),
        "the untouched out-buffer passes",
    ),
    "compares_with_itself": (task(passes="output.shape == data[1].shape"), "the untouched out-buffer passes"),
    "previous": (task(draw="1 + torch.rand(n) * 1e-6"), "the previous seed's answer passes"),
    "nan": (task(passes="not ((output - data[0] * 3).abs() > 1e-5).any()"), "an output with a NaN passes"),
    "own_check": (task(passes="torch.allclose(output, data[0] * 2)"), "the reference fails its own check"),
    "too_tight": (
        task(reference="data[1].copy_(data[0] * 0.1 + 0.3)", keys="out_buffers: [1]"),
        "a float64 result fails the check",
    ),
    "unseeded": (
        task(draw="torch.rand(n) + __import__('time').perf_counter() % 1"),
        "the same seed gives different",
    ),
    "ignores_the_seed": (task(draw="torch.linspace(0, 1, n)"), "different seeds give the same inputs"),
    "collapses": (task(draw="torch.rand(n) + seed"), "data[0] collapses under a large seed"),
    "changes_an_input": (task(reference="data[1].copy_(data[0].mul_(3))"), "ref_kernel changes data[0]"),
    "random": (task(reference="data[1].copy_(torch.dropout(data[0], 0.5, True))"), "ref_kernel is random"),
    "identity": (task(reference="data[1].copy_(data[0].relu())"), "the input data[0] passes"),
    "nested_identity": (
        task(draw="{'x': [torch.rand(n)]}", reference="data[0]['x'][0].relu()"),
        "the input data[0]['x'][0] passes",
    ),
    "checks_only_the_start": (
        task(reference="(data[0] * 99).int()", passes="torch.equal(output[:9], ref_kernel(data)[:9])"),
        "second half is another seed's passes",
    ),
    "ignores_an_output": (
        task(reference="data[0] * 3, data[0].argsort()", passes=CLOSE.replace("output", "output[0]")),
        "output[1] of zeros passes",
    ),
    "finer_than_float16": (
        task(f"{DRAW}.half()", "data[0] * 3", keys="tolerance: {rtol: 1e-5}\nout_buffers: [1]"),
        "finer than float16 can hold",
    ),
    "finer_than_fp8": (
        task(f"{DRAW}.to(torch.float8_e4m3fn)", "(data[0].double() * 3).to(data[0].dtype)"),
        "finer than float8_e4m3fn can hold",
    ),
    "integers_from_rounded_floats": (
        task(f"{DRAW}.bfloat16()", "(data[0] * 99).int()", keys="out_buffers: [1]"),
        "its integers turn on how floats are rounded",
    ),
    "ties": (
        task(f"{DRAW}.bfloat16()", "data[0].topk(50).indices", keys="out_buffers: [1]"),
        "another order among equal values fails",
    ),
    "exact_buffer": (
        task(reference="data[1].copy_(data[0] * 0.1 + 0.3) is None or -data[0]", keys="out_buffers: [1]"),
        "in float64 the reference writes other values to data[1]",
    ),
    "baseline": (task(keys=TOLERANCE + "baseline: in_half"), "the baseline in_half gets wrong_answer"),
    "raises": (task(draw="1 / 0"), "reference.py:2: the task failed in generate_input"),
}


EXACT = "out_buffers: [1]"
SOUND = {
    "sound": task(),
    "sound_checker": task(passes=CLOSE),
    "sound_undeclared": task(keys=TOLERANCE),
    "size_varies": task(reference="data[0][data[0] > data[0][0]]", keys=EXACT),
    "stable_sort": task(f"{DRAW}.bfloat16()", "data[0].argsort(stable=True)", keys=EXACT),
    "sorted_values": task(f"{DRAW}.bfloat16()", "data[0].topk(50).values", keys=EXACT),
    "sound_baseline": task(keys=TOLERANCE + "baseline: plain"),
    "sorts_by_axis": task(reference="data[0][:40].view(4, 10).argsort(axis=0)", keys=EXACT),
    "few_bools": task(reference="data[0][:2] > 0.5", keys=EXACT),
    "passes_an_input_on": task(reference="data[0] * 3, data[0], torch.zeros(1)"),
    "exact_fp8": task(reference="data[0].to(torch.float8_e5m2)", keys=EXACT),
    "fp4": task(reference="(data[0].view(torch.uint8) ^ 5).view(torch.float4_e2m1fn_x2)", keys=EXACT),
    "backward": task(
        "torch.rand(n, requires_grad=True)", "torch.autograd.grad(data[0].sin().sum(), data[0])"
    ),
    "seeds_its_own_noise": task(reference="data[0] + (torch.manual_seed(1) and torch.rand_like(data[0]))"),
    "has_an_empty_test": (task()[0].replace("{n: 500}", "{n: 0}, {n: 1}"), task()[1]),
}
TOO_BIG = task(reference="torch.empty(2**46)")


@pytest.fixture(scope="module")
def checked(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("check"))
    tasks = {name: files for name, (files, _) in FAULTY.items()}
    tasks |= SOUND | {"too_big": TOO_BIG}
    for name, (spec, code) in tasks.items():
        site.write(f"tasks/{name}/task.yml", spec)
        site.write(f"tasks/{name}/reference.py", code)
    site.add("baseline", in_half="custom_kernel = lambda data: (data[0].half() * 3).float()")
    site.add("sound_baseline", plain="custom_kernel = lambda data: data[0] * 3")
    run = site.run("task", "check", *tasks, "--device", device)
    return run, dict(re.findall(r"^(\w+) on .*\n((?:  .*\n)+)", run.stdout, re.MULTILINE))


@pytest.mark.parametrize("name", FAULTY)
def test_each_kind_of_faulty_task_fails_with_its_reason(checked, name):
    assert re.search(f"FAULT .*{re.escape(FAULTY[name][1])}", checked[1][name]), checked[1][name]


def test_sound_tasks_pass_and_show_how_much_of_the_tolerance_they_use(checked):
    run, reports = checked
    assert {name: reports[name] for name in SOUND if "FAULT" in reports[name]} == {}
    assert "does not fit the free memory" in reports["too_big"]
    # A product under 3 is rounded by up to 2^-23, which is 1.19% of the tolerance.
    assert "the reference uses 1.19% of the tolerance" in reports["sound"]
    assert "ok       the baseline plain: it used 0% of the tolerance" in reports["sound_baseline"]
    assert run.returncode == 1
    assert run.stdout.endswith(f"{len(FAULTY | SOUND)} tasks checked; {len(FAULTY)} faulty; 1 skipped.\n")


def test_from_an_empty_folder_to_a_ranked_board(site, tmp_path, device):
    site.root = tmp_path / "empty"
    site.root.mkdir()
    assert site.run("task", "new", "my-task").returncode == 0
    assert site.run("task", "check", "--device", device).returncode == 0
    assert_verdict(site.evaluate(device=device)["starter"], "accepted")
    assert site.ranked() == ["starter"]


@pytest.mark.parametrize(("name", "says"), [("grayscale", "already exists"), ("../up", "cannot name a task")])
def test_a_new_task_replaces_nothing(site, name, says):
    run = site.run("task", "new", name)
    assert (run.returncode, says in run.stderr) == (2, True)
