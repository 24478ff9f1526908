"""The example in docs/api.md, run as a user's program."""

import re
import subprocess
import sys

from tests.support import HONEST, REPOSITORY, kernel


def test_the_documented_example_works_without_ray(site):
    example = re.search(r"```python\n(.*?)```", (REPOSITORY / "docs/api.md").read_text(), re.DOTALL)[1]
    site.write("candidates/good.py", kernel("time.sleep(0.02)\nreturn ref_kernel(data)"))
    site.write("candidates/bad.py", kernel("return x"))
    site.add(torch_eager=HONEST)
    program = f"import sys; sys.modules['ray'] = None; sys.path.insert(0, {str(REPOSITORY)!r})\n{example}"
    ran = subprocess.run([sys.executable, "-P", "-c", program], cwd=site.root, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    bad, good, finding, entry = ran.stdout.splitlines()
    assert bad == "bad wrong_answer None" and float(good.removeprefix("good accepted ")) > 20_000
    assert finding.endswith("slower") and entry == "1 good"
