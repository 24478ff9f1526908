"""Text to instructions. One statement a line; `#` starts a comment.

top:  add sum, sum<<1, x      # registers have any names; ADD, EQ and LT may shift them
      lt i, n, top            # a target is a label, or a distance such as +2
      ld x, address           # st address, x
      op 13                   # any op number, for testing unknown ones
"""

import random

from task import ADD, EQ, HALT, JMP, KO, LD, LT, MAT, MUL, NEG, OK, PUT, ST, Instruction

# What each operand fills: a register field, one with a shift, `im` as a number or a target, or `op`.
_FORMS = {
    "halt": (HALT, ""),
    "mat": (MAT, "a im"),
    "add": (ADD, "a b<< c<<"),
    "mul": (MUL, "a b c"),
    "neg": (NEG, "a b"),
    "eq": (EQ, "b<< c<< target"),
    "lt": (LT, "b<< c<< target"),
    "jmp": (JMP, "target"),
    "ld": (LD, "a b"),
    "st": (ST, "b c"),
    "ok": (OK, ""),
    "ko": (KO, ""),
    "put": (PUT, ""),
    "op": (HALT, "op"),
}


def assemble(text: str, shuffle: random.Random | None = None) -> tuple[Instruction, ...]:
    """Names take R0 to R7 in order of first use, or in an order drawn from `shuffle`."""
    statements: list[tuple[int, str]] = []
    labels: dict[str, int] = {}
    for number, line in enumerate(text.splitlines(), 1):
        *names, statement = map(str.strip, line.partition("#")[0].split(":"))
        for name in names:
            if name in labels:
                raise ValueError(f"line {number}: the label `{name}` is already taken")
            labels[name] = len(statements)
        if statement:
            statements.append((number, statement))

    encoder = _Encoder(labels, shuffle.sample(range(8), 8) if shuffle else list(range(8)))
    code = []
    for pc, (number, statement) in enumerate(statements):
        try:
            code.append(encoder.encode(statement, pc))
        except ValueError as error:
            raise ValueError(f"line {number}, `{statement}`: {error}") from None
    return tuple(code)


class _Encoder:
    def __init__(self, labels: dict[str, int], free_registers: list[int]) -> None:
        self._labels = labels
        self._free = free_registers
        self._registers: dict[str, int] = {}

    def encode(self, statement: str, pc: int) -> Instruction:
        mnemonic, *operands = statement.replace(",", " ").split()
        if mnemonic not in _FORMS:
            raise ValueError(f"expected one of {', '.join(_FORMS)}")
        op, form = _FORMS[mnemonic]
        if len(operands) != len(form.split()):
            raise ValueError(f"expected {len(form.split())} operands")
        fields = {"op": op}
        for role, operand in zip(form.split(), operands, strict=True):
            if role == "target":
                fields["im"] = self._distance(operand, pc)
            elif role in ("im", "op"):
                fields[role] = _number(operand, 64)
            elif role.endswith("<<"):
                name, _, shift = operand.partition("<<")
                fields |= {role[0]: self._register(name), f"s{role[0]}": int(shift or 0)}
            else:
                fields[role] = self._register(operand)
        return Instruction(**fields)

    def _distance(self, target: str, pc: int) -> int:
        if target.isidentifier() and target not in self._labels:
            raise ValueError(f"there is no label `{target}`")
        return self._labels[target] - pc if target in self._labels else _number(target, 32)

    def _register(self, name: str) -> int:
        if not name.isidentifier():
            raise ValueError(f"expected a register's name, got `{name}`")
        if name not in self._registers:
            if not self._free:
                raise ValueError(f"`{name}` would be a ninth register")
            self._registers[name] = self._free.pop(0)
        return self._registers[name]


def _number(text: str, bits: int) -> int:
    if not -(2 ** (bits - 1)) <= (value := int(text, 0)) < 2 ** (bits - 1):
        raise ValueError(f"{text} does not fit {bits} bits")
    return value
