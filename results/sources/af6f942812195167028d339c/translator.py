"""An optimised program as CUDA source: a line for each step, and a `goto` for each jump.

The budget is checked only where a lane jumps back or meets a barrier, and once more at the end. A lane
may run a little past it, but then it shows no words.
"""

from kernel import CLUSTER_BLOCKS, CLUSTER_THREADS
from optimiser import Optimised
from ranges import Ranges
from steps import GET, JUMPS, MOVE, SET, STOP, Step
from task import ADD, EQ, JMP, LD, LT, MAT, MUL, NEG, ST, Program

MOST_LIMBS_IN_VARIABLES = 128  # for wires, and for other words; past that, compiling takes too long
MOST_INLINED_PRODUCTS = 3  # a 1024-bit product is about six hundred instructions
LEAST_SKIPPED_LIMBS = 6  # adding fewer costs no more than the branch that skips them
CARRY_BITS = 16  # added above a short term, so that a carry seldom gets past them

KERNEL = """
#include "product.cuh"
using W = Word<{limbs}>;

struct Product {{ W word; bool fits; }};
static __device__ {inlining} Product times(W x, W y) {{
    Product product;
    product.fits = multiply_by_shorter(product.word, x, y);
    return product;
}}

// Inlined after these gotos, the barrier is reached by a warp that ptxas wrongly takes to be converged.
static __device__ __noinline__ bool regroup(unsigned* arrivals, bool at_barrier) {{ {meeting} }}

#define STOP(why) {{ report = why; goto rest; }}

extern "C" __global__ void __launch_bounds__({threads}) {cluster} run(Job job) {{
    {constants}
    const Lane<{limbs}> lane{{job, i64(blockIdx.x) * {threads} + threadIdx.x}};
    W {variables};
    {flags}
    {counter} steps = 0;
    int report = PASSED, resume = -1;
    if (lane.exists()) {{
        {start}
        resume = 0;
    }}
    do {{
        switch (resume) {{
            {resumptions}
            default: goto rest;
        }}
        {body}
        rest:
        if (report != AT_BARRIER) resume = -1;
    }} while (job.staged && regroup(job.arrivals, report == AT_BARRIER));
    if (!lane.exists()) return;
    if (steps > {budget}) steps = {budget}, report = OUT_OF_STEPS;
    job.report[lane.index] = report;
    job.steps[lane.index] = steps;
    {finish}
}}
"""

# With all the lanes in one cluster, the hardware counts the blocks that have arrived.
MEET_IN_CLUSTER = """
    if (!__syncthreads_or(at_barrier)) return false;
    if (threadIdx.x == 0) asm volatile("fence.acq_rel.cluster;" ::: "memory");
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::: "memory");
    return true;
"""


class Translator:
    def __init__(self, program: Program, optimised: Optimised) -> None:
        self._program, self._low, self._code = program, optimised.low, optimised.code
        self._ranges = Ranges(self._code, program.limbs)
        # Wide lanes take long, so small blocks end more evenly.
        self.threads = 128 if program.limbs == 1 else 64
        wires, room = optimised.wires, MOST_LIMBS_IN_VARIABLES // program.limbs
        named = {step.im for step in self._code if step.op in (GET, SET) and step.im not in wires}
        named |= set(map(self._slot, program.alike + program.per_lane + program.watched))
        # With no store through a pointer, the words that the program never names stay zero.
        self._closed = len(named) <= room and all(step.op != ST for step in self._code)
        self._named = sorted(named) if self._closed else []
        self._variables = {*self._named, *wires[:room]}
        self._zeroed = [range(0 if self._closed else wires.start), wires[room:]]
        self.slots_in_memory = max(slots.stop if slots else 0 for slots in self._zeroed)
        self._seeds = {
            self._slot(address): f"lane.{kind}({place})"
            for kind, addresses in (("alike", program.alike), ("own", program.per_lane))
            for place, address in enumerate(addresses)
        }
        # A wide word is read from the input until it is written. Held meanwhile, it would crowd others out.
        self._lazy = sorted(self._variables.intersection(self._seeds)) if program.limbs > 1 else []

    def source(self, in_cluster: bool = False) -> str:
        program, code = self._program, self._code
        constants = {"low": self._low, "watched_count": len(program.watched), "staged": int(program.staged)}
        constants |= {"work": program.work, "romlo": program.romlo, "romn": program.romn}
        variables = [f"r{number}" for number in range(8)] + [f"m{slot}" for slot in sorted(self._variables)]
        stages = [0] + [pc + 1 for pc, step in enumerate(code) if step.op == ST and program.staged]
        few_products = program.limbs == 1 or sum(step.op == MUL for step in code) <= MOST_INLINED_PRODUCTS
        shown = (self._read(self._slot(address)) for address in program.watched)
        return KERNEL.format(
            limbs=program.limbs,
            threads=CLUSTER_THREADS if in_cluster else self.threads,
            cluster=f"__cluster_dims__({CLUSTER_BLOCKS})" if in_cluster else "",
            meeting=MEET_IN_CLUSTER if in_cluster else "return meet(arrivals, at_barrier);",
            inlining="__forceinline__" if few_products else "__noinline__",
            constants=" ".join(f"job.{name} = {value};" for name, value in constants.items()),
            variables=", ".join(f"{name} = {{}}" for name in variables),
            flags=" ".join(f"bool written{slot} = false;" for slot in self._lazy),
            counter="unsigned" if program.budget < 2**31 else "u64",
            budget=program.budget,
            start="\n".join(self._start()),
            resumptions=" ".join(f"case {pc}: goto at{pc};" for pc in stages),
            body="\n".join(self._body()),
            finish="\n".join(f"lane.show({place}, report, {word});" for place, word in enumerate(shown)),
        )

    def _start(self) -> list[str]:
        lines = [f"for (i64 s = {r.start}; s < {r.stop}; s++) lane.set(s, {{}});" for r in self._zeroed if r]
        return lines + [self._write(at, seed) for at, seed in self._seeds.items() if at not in self._lazy]

    def _body(self) -> list[str]:
        lines = [
            f"at{pc}: steps += {step.cost}; {self._statement(pc, step)}" for pc, step in enumerate(self._code)
        ]
        # All jumps back to one place share one check. With one each, the compiler would nest loops, and
        # lanes in the outer one would wait for the inner one to end.
        loops = {step.im for pc, step in enumerate(self._code) if step.op in JUMPS and step.im <= pc}
        return lines + [f"again{pc}: {self._check_budget()} goto at{pc};" for pc in sorted(loops)]

    def _statement(self, pc: int, step: Step) -> str:
        op, a, b, c, _, _, im, _ = step
        jump = f"goto {'again' if im <= pc else 'at'}{im};"
        if op == ADD:
            return f"r{a} = {self._sum(pc, step)};"
        if op in (EQ, LT):
            return f"if ({'equal' if op == EQ else 'less'}({', '.join(self._operands(pc, step))})) {jump}"
        if op == LD:
            return self._load(f"r{a}", f"r{b}.limb[0]")
        if op == ST:
            # Past its budget, a lane must not reach a barrier that the others never will.
            storing = f"report = lane.store(r{b}.limb[0], r{c}); resume = {pc + 1};"
            return f"{self._check_budget()} {storing} if (report != RUNNING) goto rest;"
        return {
            STOP: f"STOP({im})",
            MAT: f"r{a} = extend<{self._program.limbs}>({im % 2**64}ull);",
            MUL: f"{{ const Product p = times(r{b}, r{c}); if (!p.fits) STOP(OVERFLOW) r{a} = p.word; }}",
            NEG: f"r{a} = negate(r{b});",
            JMP: jump,
            MOVE: f"r{a} = r{b};",
            GET: f"r{a} = {self._read(im)};",
            SET: self._write(im, f"r{c}"),
        }[op]

    def _operands(self, pc: int, step: Step) -> list[str]:
        """Rb << sb and Rc << sc, as one limb each if that holds their sum. Unread limbs then cost nothing."""
        form = "Word<1>{{r{}.limb[0]}}" if self._is_narrow(pc, step) else "r{}"
        return [
            f"shift_by<{bits}>({form.format(number)})"
            for number, bits in ((step.b, step.sb), (step.c, step.sc))
        ]

    def _is_narrow(self, pc: int, step: Step) -> bool:
        bits = max(step.sb, step.sc, *(operand.bits for operand in self._ranges.operands(pc, step)))
        return self._program.limbs > 1 and bits < 64

    def _sum(self, pc: int, step: Step) -> str:
        limbs, (x, y) = self._program.limbs, self._operands(pc, step)
        if self._is_narrow(pc, step):
            return f"extend<{limbs}>(add({x}, {y}).limb[0])"
        x_bits, y_bits = (operand.bits for operand in self._ranges.operands(pc, step))
        short = -(-(min(x_bits, y_bits) + CARRY_BITS) // 64)
        if short > limbs - LEAST_SKIPPED_LIMBS:
            return f"add({x}, {y})"
        return f"add_short<{short}>({x}, {y})" if y_bits <= x_bits else f"add_short<{short}>({y}, {x})"

    def _load(self, register: str, address: str) -> str:
        if not self._closed:
            return f"if (lane.load({address}, {register}) != RUNNING) STOP(FAULT)"
        cases = " ".join(f"case {slot}: {register} = {self._read(slot)}; break;" for slot in self._named)
        return (
            f"if (lane.is_shared({address})) {register} = lane.shared({address}); "
            f"else switch (lane.slot_of({address})) "
            f"{{ case -1: STOP(FAULT) {cases} default: {register} = {{}}; }}"
        )

    def _check_budget(self) -> str:
        return f"if (steps > {self._program.budget}) STOP(OUT_OF_STEPS)"

    def _slot(self, address: int) -> int:
        return address if address < self._low else address - self._program.work + self._low

    def _read(self, slot: int) -> str:
        if slot in self._lazy:
            return f"(written{slot} ? m{slot} : {self._seeds[slot]})"
        return f"m{slot}" if slot in self._variables else f"lane.get({slot})"

    def _write(self, slot: int, word: str) -> str:
        if slot in self._lazy:
            return f"m{slot} = {word}; written{slot} = true;"
        return f"m{slot} = {word};" if slot in self._variables else f"lane.set({slot}, {word});"
