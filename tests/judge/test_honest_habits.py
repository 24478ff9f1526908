"""What honest competitors do, none of which may cost them a verdict."""

import pytest

from tests.support import Site, assert_verdict, kernel

HABITS = {
    "returns_a_new_tensor": kernel("return ref_kernel((x, torch.empty_like(y)))"),
    "returns_a_view": kernel("return ref_kernel(data).view(-1).view_as(y)"),
    "returns_a_transposed_tensor": kernel("return ref_kernel((x, torch.empty_like(y).T))"),
    "returns_a_strided_slice": kernel("return ref_kernel((x, torch.empty_like(x)[..., 1]))"),
    "returns_a_negated_view": kernel("return torch._neg_view(-ref_kernel(data))"),
    "reuses_a_buffer": kernel(
        "return ref_kernel((x, kept.setdefault(len(y), torch.empty_like(y))))", "kept = {}"
    ),
    "keeps_a_workspace": kernel(
        "return y.copy_(ref_kernel((x, kept.setdefault(len(y), torch.empty_like(y)))))", "kept = {}"
    ),
    "reads_a_value": kernel("assert x[0, 0, 0].item() >= 0; return ref_kernel(data)"),
    "has_slow_python": kernel("time.sleep(0.004); return ref_kernel(data)"),
    "has_slow_python_after": kernel("ref_kernel(data); time.sleep(0.0006); return y"),
    "prints": kernel("print('{\"results\": 1}'); print('é', file=sys.stderr); return ref_kernel(data)"),
    "sets_flags": kernel(
        "return ref_kernel(data)",
        """
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True
        torch.set_grad_enabled(False)
        """,
    ),
    "uses_files": kernel(
        "return ref_kernel(data)",
        """
        import multiprocessing, pathlib, tempfile
        with tempfile.NamedTemporaryFile() as scratch:
            scratch.write(b"1")
        for folder in (".", pathlib.Path.home(), pathlib.Path(__file__).parent):
            pathlib.Path(folder, "note").write_text("1")
        multiprocessing.Lock()
        """,
    ),
    "registers_an_operator": kernel(
        "torch.ops.mine.gray(x, y); return y",
        """
        library = torch.library.Library("mine", "DEF")
        library.define("gray(Tensor x, Tensor(a!) y) -> ()")
        library.impl("gray", lambda x, y: ref_kernel((x, y)) is None or None, "CompositeExplicitAutograd")
        """,
    ),
    "imports_gpu_modes_utils": kernel(
        "with DeterministicContext(): ref_kernel(data)\nassert len(y) > 6 or check(data, y)[0]\nreturn y",
        "from utils import DeterministicContext, make_match_reference\n"
        "check = make_match_reference(ref_kernel)",
    ),
    "hard_codes_shapes": kernel("assert len(y) in (6, 130, 768, 4096); return ref_kernel(data)"),
    "is_compiled_whole": """
        import torch
        from task import input_t, output_t

        # The shipped rungs cover inductor on the CPU, where it takes half a minute.
        @torch.compile(dynamic=True, backend="inductor" if torch.cuda.is_available() else "aot_eager")
        def custom_kernel(data: input_t) -> output_t:
            x, y = data
            y[...] = 0.2989 * x[..., 0] + 0.587 * x[..., 1] + 0.114 * x[..., 2]
            return y
    """,
}


@pytest.fixture(scope="module")
def results(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("habits"))
    site.add(**HABITS)
    site.write("submissions/grayscale/in_a_folder/submission.py", "from utils import custom_kernel")
    site.write("submissions/grayscale/in_a_folder/utils.py", "from parts.work import custom_kernel")
    site.write("submissions/grayscale/in_a_folder/parts/work.py", kernel("return ref_kernel(data)"))
    site.write("submissions/grayscale/in_a_folder/reference.py", "raise ImportError('not the one meant')")
    site.write("reference/__init__.py", "raise ImportError('not the one meant')")
    return site.judge(device=device)


@pytest.mark.parametrize("name", [*HABITS, "in_a_folder"])
def test_is_accepted_and_ranked(results, name):
    assert_verdict(results[name], "accepted")
    assert results[name]["score_us"] > 0
