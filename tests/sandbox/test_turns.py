import threading
import time
import uuid

from harness.core.machine import DeviceChoice
from harness.sandbox.claims import take_turn


def test_one_who_waits_goes_before_the_holders_next_turn():
    device, order, waiting = DeviceChoice("cuda:0", uuid.uuid4().hex, None), [], threading.Event()

    def turn(name):
        with take_turn(device, lambda _: waiting.set(), time.sleep):
            order.append(name)

    with take_turn(device, print, time.sleep):
        (waiter := threading.Thread(target=turn, args=["waiter"])).start()
        waiting.wait()
    turn("holder")
    waiter.join()
    assert order == ["waiter", "holder"]
