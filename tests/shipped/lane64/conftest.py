import importlib

import pytest

from harness.devices.cpu import CpuDevice
from harness.formats import load_task
from harness.judge.task_code import open_task_code
from tests.support import REPOSITORY


@pytest.fixture(scope="module")
def lane64(tmp_path_factory):
    """Imports one of the task's modules by name."""
    with open_task_code(
        load_task(REPOSITORY / "tasks" / "lane64"), CpuDevice(), tmp_path_factory.mktemp("lane64")
    ):
        yield importlib.import_module
