from dataclasses import dataclass
from typing import NamedTuple

import torch

HALT, MAT, ADD, MUL, NEG, EQ, LT, JMP, LD, ST, OK, KO, PUT = range(13)
PASSED, FAILED, OVERFLOW, OUT_OF_STEPS, FAULT = 0, 42, 43, 44, 45
FIRST_WIRE = 64


class Instruction(NamedTuple):
    op: int
    a: int = 0
    b: int = 0
    c: int = 0
    sb: int = 0
    sc: int = 0
    im: int = 0


@dataclass(frozen=True)
class Program:
    """All that stays the same from call to call of a case. It is hashable, so it can key a cache."""

    code: tuple[Instruction, ...]
    limbs: int
    budget: int
    need: int
    work: int
    romlo: int
    romn: int
    alike: tuple[int, ...]  # these three are addresses
    per_lane: tuple[int, ...]
    watched: tuple[int, ...]
    staged: bool = False


# program, alike, per_lane, band, report, steps, watched
input_t = tuple[Program, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]
output_t = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
