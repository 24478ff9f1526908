"""The kernel's one argument: lane.cuh's Job."""

import ctypes

import torch
from task import Program, input_t


class Plan:
    """The part of a Job that depends on the program alone."""

    def __init__(self, program: Program, code: list[int], low: int, slots: int, device: torch.device) -> None:
        """`code` has two words an instruction. Addresses below `low` are their own slots."""
        groups = (program.alike, program.per_lane, program.watched)
        places = [at if at < low else at - program.work + low for group in groups for at in group]
        self._tables = [
            torch.tensor(table, dtype=torch.int64, device=device) for table in (code, places, [0])
        ]
        self._words = slots * program.limbs
        self._fields = [len(code) // 2, program.limbs, program.budget, program.staged]
        self._fields += [low, program.work, program.romlo, program.romn, slots, *map(len, groups)]
        self._fields += [table.data_ptr() for table in self._tables]

    def job(self, data: input_t) -> tuple[ctypes.Array[ctypes.c_int64], torch.Tensor]:
        """The Job, and the lanes' private memory, which must be held until the launch."""
        steps = data[5]
        memory = steps.new_empty(self._words * len(steps))
        fields = [*self._fields, len(steps), *(tensor.data_ptr() for tensor in (memory, *data[1:]))]
        return (ctypes.c_int64 * len(fields))(*fields), memory
