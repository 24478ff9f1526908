"""Nothing that was acknowledged is lost or recorded twice."""

import itertools
import os
import random
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from tests.server.serving import Server, quick_site
from tests.support import HONEST, in_private_mounts, kernel, wait_until

THOROUGH = bool(os.environ.get("THOROUGH"))  # takes some minutes: each server then imports torch itself
KILLS = 20 if THOROUGH else 6
DIES_AFTER_A_RECORD = """
import os, harness.workspace.store as store
add = store.Store.add
store.Store.add = lambda *given: (add(*given), os.kill(os.getpid(), 9))
"""


def test_kills_under_a_stream_of_uploads(tmp_path):
    site, chance, enough = quick_site(tmp_path), random.Random(18), threading.Event()
    acknowledged, left = {}, []

    def stream(user):
        taken = 0  # names go by this, since every second attempt may fall while the server is down
        for number in itertools.takewhile(lambda _: not enough.wait(0.7), itertools.count()):
            source = chance.choice([HONEST, kernel("return y"), "def (", "def ("]) + f"\n# {number}"
            with suppress(requests.RequestException):
                status = user.send_source(source, name=f"v{taken % 2}").json()
                acknowledged[status["id"]] = user, status["author"], status["sent"]
                taken += 1

    def has_two_names_from_each():
        counts = Counter(author for _, author, _ in acknowledged.copy().values())
        return counts.total() > KILLS and len(counts) == 3 and min(counts.values()) >= 2

    with Server(site, cold=THOROUGH) as server:
        senders = [threading.Thread(target=stream, args=[server.user(name)]) for name in ("Ada", "Bo", "Cy")]
        try:
            for sender in senders:
                sender.start()
            for _ in range(KILLS):
                time.sleep(chance.uniform(0, 0.6))
                left += psutil.Process(server.process.pid).children(recursive=True)
                server.kill()
                server.start()
            wait_until(has_two_names_from_each)  # on a busy machine, few uploads get in between the kills
        finally:
            enough.set()
        for sender in senders:
            sender.join()
        for number, (user, *_) in acknowledged.items():
            assert user.outcome(number)["result"]["verdict"] in ("accepted", "wrong_answer", "build_error")
    recorded = Counter((record["author"], record["sent"]) for record in site.records())
    assert len(acknowledged) > KILLS and set(recorded.values()) == {1}
    assert {(author, sent) for _, author, sent in acknowledged.values()} <= set(recorded)
    owners = {(record["submission"], record["author"]) for record in site.records()}
    assert len(owners) == len(dict(owners)) == 6
    wait_until(lambda: not site.processes() and not any(map(is_alive, left)))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_a_kill_between_the_record_and_the_queue_does_not_judge_it_again(tmp_path):
    dying = Server(site := quick_site(tmp_path), prelude=DIES_AFTER_A_RECORD)
    user = dying.user("Ada")
    number = user.send_source(HONEST).json()["id"]
    dying.process.communicate(timeout=90)
    with Server(site) as user.server:
        score_us = user.outcome(number)["result"]["score_us"]
    assert [record["score"]["median_us"] for record in site.records()] == [score_us]


def test_a_full_disk_refuses_an_upload_and_damages_nothing(tmp_path):
    site = quick_site(tmp_path / "site")
    (small := tmp_path / "small").mkdir()
    script = f'mount -t tmpfs -o size=16m none {small} && cp -r tasks {small} && cd {small} && exec "$@"'
    with Server(site, wrapper=in_private_mounts(script)) as server:
        site.root = Path(f"/proc/{server.process.pid}/cwd")
        added = site.run(
            "user",
            "add",
            "Ada",
            cwd=tmp_path,
            wrapper=["nsenter", "-t", str(server.process.pid), "-U", "-m", "-w", "--preserve-credentials"],
        )
        user = server.stranger()
        user.headers["Authorization"] = f"Bearer {added.stdout.strip()}"
        first = user.judged(HONEST, name="before")
        caught = user.send_source(kernel("return ref_kernel(data)", "time.sleep(1)"), name="caught").json()
        with suppress(OSError), (site.root / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        refused = user.send_source(HONEST, name="refused")
        assert refused.status_code == 507 and "disk" in refused.json()["detail"]
        assert user.outcome(first["id"]) == first and user.get("/").ok
        assert "No space left" in server.process.stderr.readline()
        (site.root / "filler").unlink()
        assert user.outcome(caught["id"])["result"]["verdict"] == "accepted"
        user.judged(HONEST, name="after")
        assert [record["submission"] for record in site.records()] == ["before", "caught", "after"]
