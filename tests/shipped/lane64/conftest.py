import importlib

import pytest

from harness.devices.cpu import CpuDevice
from harness.judge.task_code import open_task_code
from harness.task.loading import load_task
from tests.support import REPOSITORY


@pytest.fixture(scope="module")
def lane64():
    """Imports one of the task's modules by name."""
    with open_task_code(load_task(REPOSITORY / "tasks" / "lane64"), CpuDevice()):
        yield importlib.import_module
