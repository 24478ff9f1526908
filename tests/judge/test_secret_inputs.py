"""No submission can list the inputs that it may get, and a failure's seed still gives its input again."""

import itertools
import random
import shlex

import pytest
import torch

from harness.task.seeds import LARGEST_SEED, SeedLayout, SeedParts, draw_seeds
from harness.task.task import Format
from tests.judge.in_process import task_code
from tests.support import HONEST, assert_verdict
from tests.task.test_gpu_mode import add_problem

HEAD = """
import random, numpy as np
from torch import Generator, manual_seed
from numpy.random import default_rng
kept = torch.Generator()
"""
DRAWS = [
    "torch.rand(4)",
    "np.random.rand(4)",
    "[random.random()]",
    "torch.rand(4, generator=torch.Generator().manual_seed(SEED))",
    "torch.rand(4, generator=Generator('cpu').manual_seed(SEED))",
    "torch.rand(4, generator=kept.manual_seed(SEED))",
    "torch.manual_seed(SEED) and torch.rand(4)",
    "manual_seed(seed=SEED) and torch.rand(4)",
    "torch.random.manual_seed(SEED) and torch.rand(4)",
    "np.random.seed(SEED) or np.random.rand(4)",
    "np.random.default_rng(SEED).random(4)",
    "default_rng([SEED, 7]).random(4)",
    "np.random.RandomState(SEED).rand(4)",
    "np.random.Generator(np.random.PCG64(SEED)).random(4)",
    "default_rng(np.random.SeedSequence(entropy=SEED).spawn(2)[1]).random(4)",
    "np.random.RandomState(np.random.MT19937(SEED)).rand(4)",
    "torch.manual_seed(torch.tensor(SEED)) and torch.rand(4)",
    "random.seed(SEED) or [random.random()]",
    "[random.Random(f'row {SEED}').random()]",
]


def drawing(folder, draw, seed="seed", **keys):
    body = f"torch.as_tensor({draw.replace('SEED', seed)}).tolist()"
    return task_code(folder, f"{HEAD}def generate_input(seed, case_seed=0): return {body}, -seed", **keys)


def drawn(code, *parts):
    return code.draw(code.task.cases("cpu")[0], code.task.seeds.join(SeedParts(*parts)))


@pytest.mark.parametrize("draw", DRAWS)
def test_the_generators_seed_stays_small_and_does_not_decide_its_input(tmp_path, draw):
    stock = torch.Generator, torch.manual_seed, random.Random.seed
    with drawing(tmp_path, draw, "seed * 3 + 2", format=Format(seed_bits=17)) as code:
        values, seeds = zip(*(drawn(code, 500, 0, salt) for salt in (1, 2, 0, 1)), strict=True)
    assert set(seeds) == {-500}
    assert values[0] == values[3] and len(set(map(tuple, values))) == 3
    assert stock == (torch.Generator, torch.manual_seed, random.Random.seed)


@pytest.mark.parametrize("draw", [each for each in DRAWS if "SEED" in each])
@pytest.mark.parametrize("seed", ["42", "case_seed + 9"])
def test_what_a_task_keeps_the_same_on_purpose_stays_so(tmp_path, draw, seed):
    with drawing(tmp_path, draw, seed, case_seed=True) as code:
        for case_seed in (77, 78):
            values = [drawn(code, own, case_seed, salt)[0] for own, salt in ((5, 1), (6, 2), (7, 0))]
            assert values[0] == values[1] == values[2]


@pytest.mark.parametrize("passed", ["seed + 1", "{'seed': torch.tensor(seed + 1)}"])
def test_a_task_that_hands_out_its_seed_can_draw_the_same_values_again(tmp_path, passed):
    source = f"""
        def generate_input(seed):
            assert isinstance(torch.default_generator, torch.Generator)
            return torch.rand(4, generator=torch.Generator().manual_seed(seed + 1)), {passed}
    """
    with task_code(tmp_path, source) as code:
        assert torch.equal(
            drawn(code, 500, 0, 1)[0], torch.rand(4, generator=torch.Generator().manual_seed(501))
        )


def test_task_check_finds_a_problem_whose_inputs_no_salt_reaches(site):
    problem = add_problem(
        site, "sums", SUMS.replace("return torch.rand(", "return (torch.arange(size) * seed).sin()  # ")
    )
    checked = site.run("task", "check", problem, "--device=cpu")
    assert checked.returncode == 1 and "could list all 2^17" in checked.stdout


def test_torchs_cpu_generator_has_more_states_than_its_32_bits_of_seed(tmp_path):
    with task_code(
        tmp_path, "def generate_input(seed): return torch.initial_seed(), torch.rand(2000)"
    ) as code:
        secret, values = drawn(code, 5, 0, 1)
    assert not torch.equal(values, torch.rand(2000, generator=torch.Generator().manual_seed(secret)))
    assert values.mean() == pytest.approx(0.5, abs=0.03) and len(values.unique()) > 1990


@pytest.mark.parametrize("layout", [SeedLayout(17, False), SeedLayout(31, False), SeedLayout(31, True)])
def test_secret_seeds_are_salted_and_fit_their_flag(layout):
    seeds = list(itertools.islice(draw_seeds(None, layout), 300))
    own, case_seeds, salts = zip(*map(layout.split, seeds), strict=True)
    assert [layout.join(layout.split(seed)) for seed in seeds] == seeds
    assert len(set(own)) == 300 and max(own) < 2**layout.own_bits and len(set(case_seeds)) == 1
    assert min(salts) > 0 and len(set(salts)) > 290
    assert max(seeds) <= (LARGEST_SEED if layout.has_case_seed else 2**53)


SUMS = """
    import torch
    from utils import close_to
    def generate_input(size, seed):
        return torch.rand(size, device=DEVICE, generator=torch.Generator(DEVICE).manual_seed(seed % 512))
    def ref_kernel(data): return data.sum()
    check_implementation = close_to(ref_kernel, rtol=1e-4)
"""
LOOKS_UP = """
    import torch
    from reference import generate_input
    inputs = torch.stack([generate_input(500, seed) for seed in range(512)])
    sums = inputs.sum(1)
    def custom_kernel(data): return sums[(inputs[:, :2] - data[:2]).abs().sum(1).argmin()]
"""


def test_a_table_of_every_seeds_answer_fails_and_its_command_gives_the_same_input(site, device):
    problem = add_problem(site, "sums", SUMS, device)
    table, honest = site.write("table.py", LOOKS_UP), site.write("honest.py", HONEST)
    assert_verdict(site.judge(table, task=problem, device=device, seed=5)["table"], "accepted")  # not salted
    results = site.judge(table, honest, task=problem, device=device, save_to=site.root)
    assert_verdict(results["honest"], "accepted")
    assert_verdict(results["table"], "wrong_answer", "the values differ")

    command = shlex.split(results["table"]["message"].partition("To reproduce: harness ")[2])
    assert site.run(*command, "--save=again").returncode == 1
    first, again = (torch.load(site.root / folder / "sums_py-table.pt")["data"] for folder in (".", "again"))
    assert torch.equal(first, again)
