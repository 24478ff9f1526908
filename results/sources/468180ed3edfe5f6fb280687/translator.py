"""An optimised program as CUDA source: a line for each step, and a `goto` for each jump.

The budget is checked only where a lane jumps back or meets a barrier, and once more at the end. A lane
may run a little past it, but then it shows no words.
"""

from optimiser import Optimised
from steps import GET, JUMPS, MOVE, SET, STOP, Step
from task import ADD, EQ, JMP, LD, LT, MAT, MUL, NEG, ST, Program

MOST_LIMBS_IN_VARIABLES = 128  # for wires, and for other words; past that, compiling takes too long
MOST_INLINED_PRODUCTS = 3  # a 1024-bit product is about a thousand instructions

KERNEL = """
#include "lane.cuh"
using W = Word<{limbs}>;

struct Product {{ W word; bool fits; }};
static __device__ {inlining} Product times(W x, W y) {{
    Product product;
    product.fits = multiply(product.word, x, y);
    return product;
}}

// Inlined after these gotos, the barrier is reached by a warp that ptxas wrongly takes to be converged.
static __device__ __noinline__ bool regroup(unsigned* arrivals, bool at_barrier) {{
    return meet(arrivals, at_barrier);
}}

#define STOP(why) {{ report = why; goto rest; }}

extern "C" __global__ void __launch_bounds__(THREADS) run(Job job) {{
    {constants}
    const Lane<{limbs}> lane{{job}};
    W {variables};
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


class Translator:
    def __init__(self, program: Program, optimised: Optimised) -> None:
        self._program, self._low, self._code = program, optimised.low, optimised.code
        wires, room = optimised.wires, MOST_LIMBS_IN_VARIABLES // program.limbs
        named = {step.im for step in self._code if step.op in (GET, SET) and step.im not in wires}
        named |= set(map(self._slot, program.alike + program.per_lane + program.watched))
        # With no store through a pointer, the words that the program never names stay zero.
        self._closed = len(named) <= room and all(step.op != ST for step in self._code)
        self._named = sorted(named) if self._closed else []
        self._variables = {*self._named, *wires[:room]}
        self._zeroed = [range(0 if self._closed else wires.start), wires[room:]]
        self.slots_in_memory = max(slots.stop if slots else 0 for slots in self._zeroed)

    def source(self) -> str:
        program, code = self._program, self._code
        constants = {"low": self._low, "watched_count": len(program.watched), "staged": int(program.staged)}
        constants |= {"work": program.work, "romlo": program.romlo, "romn": program.romn}
        variables = [f"r{number}" for number in range(8)] + [f"m{slot}" for slot in sorted(self._variables)]
        stages = [0] + [pc + 1 for pc, step in enumerate(code) if step.op == ST and program.staged]
        few_products = program.limbs == 1 or sum(step.op == MUL for step in code) <= MOST_INLINED_PRODUCTS
        shown = (self._read(self._slot(address)) for address in program.watched)
        return KERNEL.format(
            limbs=program.limbs,
            inlining="__forceinline__" if few_products else "__noinline__",
            constants=" ".join(f"job.{name} = {value};" for name, value in constants.items()),
            variables=", ".join(f"{name} = {{}}" for name in variables),
            counter="unsigned" if program.budget < 2**31 else "u64",
            budget=program.budget,
            start="\n".join(self._start()),
            resumptions=" ".join(f"case {pc}: goto at{pc};" for pc in stages),
            body="\n".join(self._body()),
            finish="\n".join(f"lane.show({place}, report, {word});" for place, word in enumerate(shown)),
        )

    def _start(self) -> list[str]:
        program = self._program
        lines = [f"for (i64 s = {r.start}; s < {r.stop}; s++) lane.set(s, {{}});" for r in self._zeroed if r]
        for kind, addresses in (("alike", program.alike), ("own", program.per_lane)):
            lines += [self._write(self._slot(at), f"lane.{kind}({i})") for i, at in enumerate(addresses)]
        return lines

    def _body(self) -> list[str]:
        lines = [
            f"at{pc}: steps += {step.cost}; {self._statement(pc, step)}" for pc, step in enumerate(self._code)
        ]
        # All jumps back to one place share one check. With one each, the compiler would nest loops, and
        # lanes in the outer one would wait for the inner one to end.
        loops = {step.im for pc, step in enumerate(self._code) if step.op in JUMPS and step.im <= pc}
        return lines + [f"again{pc}: {self._check_budget()} goto at{pc};" for pc in sorted(loops)]

    def _statement(self, pc: int, step: Step) -> str:
        op, a, b, c, sb, sc, im, _ = step
        operands = f"shift(r{b}, {sb}), shift(r{c}, {sc})"
        jump = f"goto {'again' if im <= pc else 'at'}{im};"
        if op == LD:
            return self._load(f"r{a}", f"r{b}.limb[0]")
        if op == ST:
            # Past its budget, a lane must not reach a barrier that the others never will.
            storing = f"report = lane.store(r{b}.limb[0], r{c}); resume = {pc + 1};"
            return f"{self._check_budget()} {storing} if (report != RUNNING) goto rest;"
        return {
            STOP: f"STOP({im})",
            MAT: f"r{a} = extend<{self._program.limbs}>({im % 2**64}ull);",
            ADD: f"r{a} = add({operands});",
            MUL: f"{{ const Product p = times(r{b}, r{c}); if (!p.fits) STOP(OVERFLOW) r{a} = p.word; }}",
            NEG: f"r{a} = negate(r{b});",
            EQ: f"if (equal({operands})) {jump}",
            LT: f"if (less({operands})) {jump}",
            JMP: jump,
            MOVE: f"r{a} = r{b};",
            GET: f"r{a} = {self._read(im)};",
            SET: self._write(im, f"r{c}"),
        }[op]

    def _load(self, register: str, address: str) -> str:
        if not self._closed:
            return f"if (lane.load({address}, {register}) != RUNNING) STOP(FAULT)"
        cases = " ".join(f"case {slot}: {register} = m{slot}; break;" for slot in self._named)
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
        return f"m{slot}" if slot in self._variables else f"lane.get({slot})"

    def _write(self, slot: int, word: str) -> str:
        return f"m{slot} = {word};" if slot in self._variables else f"lane.set({slot}, {word});"
