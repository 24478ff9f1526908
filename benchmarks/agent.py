"""How soon an agent gets the verdict on an edited Triton file, through `harness mcp`.

python -m benchmarks.agent    (needs a GPU)
"""

import asyncio
import statistics
import sys
import time

from mcp import Client, StdioServerParameters

from benchmarks.scratch import GPU, RUNGS, Report, Scratch, scratch_workspace
from benchmarks.sources import edited

SIZE = 4096  # about 85 µs on an H100
EDITS, MOST_S = 7, 1.5


async def waits(scratch: Scratch) -> list[float]:
    """The seconds to each verdict, back to back. The first includes the server's warming up."""
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "harness", "mcp", f"--device={GPU}"],
        env=scratch.environment,
        cwd=scratch.root,
    )
    source, seconds = (RUNGS / "triton_contiguous.py").read_text(), []
    async with Client(server) as client:
        for number in range(1 + EDITS):
            arguments, started = {"task": "grayscale", "source": edited(source, number)}, time.monotonic()
            reply = await client.call_tool("evaluate", arguments)
            seconds.append(time.monotonic() - started)
            result = reply.structured_content or {}
            if not (result.get("ok") and (result.get("score_us") or GPU == "cpu")):
                raise RuntimeError(f"an edit was not accepted and timed: {reply.content}")
    return seconds


def main() -> None:
    report = Report()
    with scratch_workspace([SIZE]) as scratch:
        first, *later = asyncio.run(waits(scratch))
    print(f"      the first verdict took {first:.1f} s, and the rest {' '.join(f'{s:.2f}' for s in later)}")
    median_s = statistics.median(later)
    figure = f"an edited Triton file is checked and timed in {median_s:.2f} s"
    report.line(figure, f"{MOST_S} s", median_s <= MOST_S)
    report.exit()


if __name__ == "__main__":
    main()
