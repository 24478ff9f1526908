"""Small problems in KernelBench's format, and answers to them."""

import textwrap

HEAD = "import time, torch\nfrom torch import nn\n"


def module(name, forward, init="", arguments="x", before=""):
    """`forward` starts on line 8 if there is nothing `before`."""
    body = textwrap.indent(textwrap.dedent(forward).strip("\n"), " " * 8)
    return (
        f"{HEAD}{textwrap.dedent(before)}class {name}(nn.Module):\n    def __init__(self, width):\n"
        f"        super().__init__()\n        {init or 'pass'}\n    def forward(self, {arguments}):\n{body}\n"
    )


def problem(forward, inputs="torch.rand(rows, width)", **parts):
    sizes = "rows, width = 64, 48\ndef get_init_inputs(): return [width]\n"
    return module("Model", forward, **parts) + f"{sizes}def get_inputs(): return [{inputs}]\n"


def answer(forward, **parts):
    return module("ModelNew", forward, **parts)


LAYERS = "self.linear, self.norm = nn.Linear(width, width), nn.BatchNorm1d(width)"
LAYERED = problem("return self.norm(self.linear(x))", init=LAYERS)
RELU = problem("return torch.relu(x)")
DROPOUT = problem("return self.drop(x)", init="self.drop = nn.Dropout(0.5)")
OWN_MODEL = "ModelNew = Model\n"
