"""The optimiser's instructions. MAT to ST are the machine's own, but a jump's `im` is its target."""

from typing import NamedTuple

from task import EQ, JMP, LT

STOP = 0  # with the report `im`
MOVE = 10  # Ra = Rb
GET = 11  # Ra = the private word `im`: an address at first, and in the end a slot
SET = 12  # the private word `im` = Rc
NOTHING = 13  # never in the result
JUMPS = (EQ, LT, JMP)


class Step(NamedTuple):
    op: int
    a: int = 0
    b: int = 0
    c: int = 0
    sb: int = 0
    sc: int = 0
    im: int = 0
    cost: int = 1  # how many of the original instructions it stands for


Blocks = dict[int, list[Step]]  # by the original pc. Each ends in a JMP or a STOP.
