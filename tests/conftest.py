import signal

import pytest

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    needing_gpu = [item for item in items if item.get_closest_marker("gpu")]
    if needing_gpu:
        import torch

        if not torch.cuda.is_available():
            for item in needing_gpu:
                item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU, and torch sees none"))


@pytest.fixture(scope="session", autouse=True)
def private_build_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TORCHINDUCTOR_VEC_ISA_OK", "0")  # torch.compile spends half its time probing the CPU
        patch.delenv("MAKEFLAGS", raising=False)  # those of `make test` would reach the tests' own make
        from harness.engine import nurseries
        from tests.support import OWN_CPU, WARM_ENGINES

        patch.setattr(nurseries, "PRELOADED", (*nurseries.PRELOADED, "tests.brief_sampling"))
        exec(OWN_CPU, {})
        yield
        for engine in WARM_ENGINES.values():
            engine.close()


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def site(tmp_path):
    from tests.support import Site

    return Site(tmp_path / "site")
