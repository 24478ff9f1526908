"""One kernel's SASS and PTX out of a cubin, and a count of its memory and matrix instructions."""

import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from harness.core.toolchain import CUOBJDUMP
from harness.probes.messages import Code

_INSTRUCTION = re.compile(r"^\s+/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;", re.MULTILINE)
_OPERATION = re.compile(r"^\w+: +(?:@\S+ +)?(\w+)((?:\.\w+)*)", re.MULTILINE)
_KINDS = {
    "global loads": ("LDG", "LDGSTS", "LD"),
    "global stores": ("STG", "ST"),
    "shared": ("LDS", "STS", "LDSM", "STSM"),
    "local": ("LDL", "STL"),
    "atomics": ("ATOM", "ATOMG", "ATOMS", "RED", "REDG"),
    "bulk copies": ("UBLKCP", "UBLKRED", "UTMALDG", "UTMASTG", "UTMAREDG"),
}
_KIND_OF = {operation: kind for kind, operations in _KINDS.items() for operation in operations}
_WIDTH = re.compile(r"\.[USF]?(8|16|64|128|256)(?=\.|$)")


def read_code(symbol: str, cubin: bytes) -> Code | None:
    """None if the disassembler cannot read it."""
    tool = Path(str(CUOBJDUMP.find()))
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        listing = subprocess.run(
            [tool, "--dump-resource-usage", "--dump-sass", "--function", symbol, file.name],
            env=os.environ | {"NVDISASM_PATH": str(tool.parent)},
            stdout=subprocess.PIPE,
            text=True,
        ).stdout
    usage = re.search(rf"Function {re.escape(symbol)}:\s+REG:\d+ STACK:(\d+) .*LOCAL:(\d+)", listing)
    sass = "\n".join(
        f"{address}:  {text}" for address, text in _INSTRUCTION.findall(listing) if text != "NOP"
    )
    return Code(sass, _ptx(symbol, cubin), int(usage[1]) + int(usage[2])) if usage and sass else None


def _ptx(symbol: str, cubin: bytes) -> str:
    """A cubin built with -lineinfo holds its PTX, with a zero byte after each line."""
    if (start := cubin.find(f".entry {symbol}(".encode())) < 0:
        return ""
    lines: list[str] = []
    depth = 0
    for match in re.compile(rb"[^\0]+").finditer(cubin, start):
        line = match[0].decode(errors="replace").strip()
        depth += line.count("{") - line.count("}")
        lines.append(line if line in "{}" or line.endswith(":") or not lines else f"    {line}")
        if not depth and line.endswith("}"):
            break
    return "\n".join(lines)


def census(sass: str) -> dict[str, Counter[str]]:
    """Count the instructions in the SASS, such as `LDG.128`, grouped by kind. Widths are in bits."""
    counts: dict[str, Counter[str]] = {kind: Counter() for kind in (*_KINDS, "matrix")}
    for operation, modifiers in _OPERATION.findall(sass):
        if operation.endswith("MMA"):
            counts["matrix"][operation + modifiers] += 1
        elif (kind := _KIND_OF.get(operation)) == "bulk copies" or operation in ("LDSM", "STSM"):
            counts[str(kind)][operation + modifiers] += 1
        elif kind:
            counts[kind][f"{operation}.{next(iter(_WIDTH.findall(modifiers)), 32)}"] += 1
    return {kind: found for kind, found in counts.items() if found}
