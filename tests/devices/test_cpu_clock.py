"""What keeps a time on the CPU the same from one run to the next."""

import statistics

from tests.support import kernel

PAGES = 4096  # in each of the temporaries


def test_a_kernels_temporaries_do_not_fault_their_pages_in_at_every_call(site):
    body = f"""
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        temporaries = [bytearray(b"x") * ({PAGES} * 4096) for _ in range(4)]
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
        return ref_kernel(data)
    """
    site.add(mine=kernel(body, "import resource"))
    assert statistics.median(map(int, site.judge()["mine"]["output"].split())) < PAGES / 100
