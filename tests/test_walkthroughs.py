"""The manual's walk-throughs, followed as a reader would."""

import re
import shutil
import socket
import sys
from contextlib import ExitStack

import pytest

from tests.support import OWN_CPU, REPOSITORY, Site, borrowing

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
VERDICT = re.compile(r"^(accepted|wrong_answer|\w+_error|timeout|rejected|skipped) +(\S+)", re.MULTILINE)


def steps(page):
    """Each file with its text, and each command with the output that is shown."""
    for language, text in BLOCK.findall((REPOSITORY / "docs" / page).read_text()):
        if language == "console":
            yield from (("run", *part.partition("\n")[::2]) for part in re.split(r"(?m)^\$ ", text)[1:])
        elif language == "csv":
            yield "write", "roster.csv", text
        else:
            name, _, content = text.partition("\n")
            yield "write", name.removeprefix("# "), content


def follow(page, folder):
    """Each command, with the output that is shown and with what it printed and returned."""
    site, (borrows, fds) = Site(folder / "checkout"), borrowing()
    for part in ("tasks/grayscale", "submissions/grayscale"):
        shutil.copytree(REPOSITORY / part, site.root / part, dirs_exist_ok=True)
    main = f"{OWN_CPU}{borrows}from harness.cli.main import main; main()"
    site.write(folder / "bin/harness", f"#!{sys.executable}\n{main}").chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = str(unused.getsockname()[1])
    settings = {"XDG_CONFIG_HOME": str(folder / "config")}
    with ExitStack() as running:
        for kind, what, shown in steps(page):
            if kind == "write":
                site.write(what, shown)
            elif what.startswith("cd "):
                site.root /= what.removeprefix("cd ")
            else:
                line = what.replace("8000", port).replace(
                    "harness serve", f"exec harness serve --port {port}"
                )
                shell = ["bash", "-c", f"PATH={folder}/bin:$PATH; exec 2>&1; {line}"]
                process = running.enter_context(
                    site.start_python("", wrapper=shell, env=settings, pass_fds=fds)
                )
                running.callback(process.terminate)
                serves = what == "harness serve"
                printed = (
                    process.stdout.readline() + process.stdout.readline() if serves else process.stdout.read()
                )
                yield (
                    what,
                    shown,
                    printed.replace(port, "8000"),
                    (process.poll() or 0) if serves else process.wait(),
                )


@pytest.mark.parametrize("page", ["first-kernel.md", "first-contest.md", "first-score.md", "first-task.md"])
def test_its_commands_give_the_verdicts_that_it_shows(page, tmp_path):
    followed = list(follow(page, tmp_path))
    assert any(VERDICT.search(shown) for _, shown, _, _ in followed)
    for command, shown, printed, status in followed:
        assert sorted(VERDICT.findall(printed)) == sorted(VERDICT.findall(shown)), printed
        fails = "wrong_answer" in dict(VERDICT.findall(shown)) and not command.startswith("harness score")
        assert status == fails and bool(printed) == bool(shown), (command, printed)
