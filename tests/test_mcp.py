"""`harness mcp`, through the SDK's own client."""

import json
import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from tests.support import OWN_CPU, REPOSITORY, kernel, wait_until

MAIN = f"{OWN_CPU}\nfrom harness.cli.main import main\nmain()"
SECRET_SIZE = 4242


def test_an_agent_goes_from_the_starter_through_a_wrong_answer_to_an_accepted_one(site):
    site.edit_task(
        cpu={"tests": [{"size": 6}], "benchmarks": [{"size": 8}]},
        hidden_tests=[{"size": 42, "extremes": SECRET_SIZE}],
    )
    settings = dict(os.environ) | {"PYTHONPATH": str(REPOSITORY)}
    server = StdioServerParameters(
        command=sys.executable, args=["-c", MAIN, "mcp", "--device", "cpu"], env=settings, cwd=site.root
    )
    said = []

    async def work():
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(
                    tool, {"task": "grayscale"} | arguments if tool != "list_tasks" else {}
                )
                said.append(result.content[0].text)
                return said[-1] if result.is_error else result.structured_content

            tools = {tool.name for tool in (await client.list_tools()).tools}
            assert tools == {
                *("list_tasks", "show_task", "starter", "evaluate"),
                *("compare", "tune", "inspect", "profile"),
            }
            assert (await call("list_tasks"))["tasks"] == [
                {"name": "grayscale", "summary": "Convert an RGB image to grayscale."}
            ]
            shown = await call("show_task")
            assert shown["hidden_tests"] == 1 and "def ref_kernel" in shown["code"]["reference.py"]

            unfinished = await call("evaluate", source=(await call("starter", style="triton"))["source"])
            assert (unfinished["ok"], unfinished["verdict"]) == (False, "wrong_answer")
            assert (
                unfinished["failure"]["mismatch"]["unwritten"] == 36
                and "harness eval" not in unfinished["message"]
            )
            where = {key: unfinished["failure"][key] for key in ("case", "seed")}
            again = await call("evaluate", source=(await call("starter", style="triton"))["source"], **where)
            assert isinstance(where["seed"], str) and again["failure"]["seed"] == where["seed"]
            right = (await call("starter"))["source"]
            accepted = await call("evaluate", source=right)
            assert (
                accepted["ok"]
                and accepted["score_us"] == pytest.approx(accepted["cases"][0]["us"], abs=0.01)
                and len(said[-1]) < 600
            )

            for source in ("```python", "1 / 0"):
                output = (await call("evaluate", source=source))["output"]
                assert "Error" in output and "harness/worker" not in output and "importlib" not in output

            skipped = await call("evaluate", source="import no_such_library")
            assert (skipped["ok"], skipped["message"][:11]) == (False, "Not checked")
            peeks = kernel("print(len(y)); assert len(y) != 42, 'size 42'; return ref_kernel(data)")
            for more in ({}, {"case": 2}):
                hidden = await call("evaluate", source=peeks, mode="test", **more)
                assert hidden["message"] == "it failed a hidden test" and "42" not in said[-1]

            slow = kernel("time.sleep(PAUSE); return ref_kernel(data)", "PAUSE = 0.03")
            compared = await call("compare", sources=[right, slow])
            assert compared["comparisons"][0]["cases"][0]["finding"] == "slower"
            assert (await call("compare", sources=[right, "1 / 0"]))["verdict"] == "build_error"
            assert (await call("tune", source=slow, values={"PAUSE": [0]}))["best"]["values"] == {"PAUSE": 0}
            assert "needs a GPU" in await call("profile", source=right)
            assert "there is no task `grey`" in await call("evaluate", task="grey", source=right)

            site.write(
                "tasks/broken/task.yml", "{tests: [{}], benchmarks: [{}], hidden_tests: [{'size:42': 1}]}"
            )
            assert "is broken" in await call("evaluate", task="broken", source=right) and "42" not in said[-1]

            assert not (site.root / "results").exists()
            assert "no argument `recrod`" in await call("evaluate", source=right, recrod=True)
            site.add(taken="# another source")
            (note,) = (await call("evaluate", source=right, name="taken", record=True))["notes"]
            assert "not recorded" in note
            await call("evaluate", source=right, name="kept", record=True)

    anyio.run(work)
    assert site.ranked() == ["kept"] and not any(f": {SECRET_SIZE}" in text for text in said)
    wait_until(lambda: not in_site(site))


def in_site(site):
    return [each for each in site.processes() if each.info["cwd"].startswith(str(site.root))]


def test_nothing_outlives_a_client_that_dies_in_the_middle_of_a_run(site):
    server = site.start("mcp", "--device", "cpu", stdin=subprocess.PIPE)
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    endless = {"task": "grayscale", "source": kernel("open('begun', 'w'); time.sleep(999)")}
    for message in (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "evaluate", "arguments": endless}},
    ):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)
    (worker,) = wait_until(
        lambda: [each for each in site.processes() if Path(each.info["cwd"], "begun").exists()][-1:]
    )
    server.communicate(timeout=60)
    wait_until(lambda: not worker.is_running() and not in_site(site), 30)
