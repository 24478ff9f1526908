import importlib

import pytest

from harness.devices.cpu import CpuDevice
from harness.judge.problem import open_problem
from harness.tasks import load_task
from tests.support import REPOSITORY


@pytest.fixture(scope="module")
def lane64():
    """Imports one of the task's modules by name."""
    with open_problem(load_task(REPOSITORY / "tasks" / "lane64"), CpuDevice()):
        yield importlib.import_module
