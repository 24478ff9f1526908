"""Runs a compiler's steps itself, to trim after the preprocessor and run nvcc's front ends in parallel."""

import multiprocessing
import re
import shlex
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness.worker.compilers.eligibility import CompileJob
from harness.worker.compilers.trimming import files_read, trim

_SETTING = re.compile(r"(PATH|LD_LIBRARY_PATH|CICC_PATH|NVVMIR_LIBRARY_DIR)=(.*)")
_INTERNAL_STEP = re.compile(r"\w+=|rm |-- Filter Dependencies")
_FRONT_END = re.compile(r'\S*\b(?:cudafe\+\+|cicc)"? ')
_MODULE_ID = re.compile(r'--module_id_file_name "([^"]+)"')
_MAKE_MODULE_ID = "--gen_module_id_file"


def compile_trimmed(job: CompileJob, scratch: str) -> str:
    """Returns what the compiler printed, and raises if any step fails."""
    return (_compile_cuda if job.source.endswith(".cu") else _compile_cpp)(job, scratch)


def _compile_cpp(job: CompileJob, scratch: str) -> str:
    preprocessed = f"{scratch}/source.ii"
    first = [{"-c": "-E", job.output: preprocessed}.get(word, word) for word in job.command]
    printed, read = _preprocess(job, "", shlex.join(first))
    printed += _run("", shlex.join(preprocessed if word == job.source else word for word in job.command))
    _write_dependencies(job, read)
    return printed


def _compile_cuda(job: CompileJob, scratch: str) -> str:
    listing = _run("", shlex.join([*job.command, "--dryrun", "--keep", "--keep-dir", scratch]))
    lines = [line.removeprefix("#$ ") for line in listing.splitlines() if line.startswith("#$ ")]
    settings = filter(None, map(_SETTING.fullmatch, lines))
    exports = "".join(f"export {setting[1]}={shlex.quote(setting[2])}; " for setting in settings)
    steps = [line for line in lines if not _INTERNAL_STEP.match(line)]
    preprocessors = [step for step in steps if " -E " in step]
    front_ends = [step for step in steps if _FRONT_END.match(step)]

    # Use fork: Python 3.14's default, a fork server, needs a socket that the sandbox refuses.
    with ProcessPoolExecutor(len(preprocessors), multiprocessing.get_context("fork")) as pool:
        printed, read = zip(*pool.map(partial(_preprocess, job, exports), preprocessors), strict=True)
    printed += (_run_front_ends(exports, front_ends),)
    printed += tuple(_run(exports, step) for step in steps if step not in preprocessors + front_ends)
    _write_dependencies(job, set().union(*read))
    return "".join(printed)


def _preprocess(job: CompileJob, exports: str, step: str) -> tuple[str, set[str]]:
    printed = _run(exports, step)
    words = shlex.split(step)
    output = Path(words[words.index("-o") + 1])
    text = output.read_bytes().decode()
    output.write_text(trim(text, job.torch_folder, job.source, job.opening_lines))
    return printed, files_read(text)


def _run_front_ends(exports: str, steps: list[str]) -> str:
    """Run in parallel: later front ends need only the first's module id, which each can generate itself."""
    first, *others = steps
    shared = _MODULE_ID.findall(first)[0]
    own = {step: f"{shared}.{number}" for number, step in enumerate(others)}
    apart = [f"{step.replace(shared, own[step])} {_MAKE_MODULE_ID}" for step in others]
    with ThreadPoolExecutor() as pool:
        printed = "".join(pool.map(partial(_run, exports), [first, *apart]))
    for step in others:
        if Path(own[step]).read_bytes() != Path(shared).read_bytes():
            _run(exports, step)
    return printed


def _write_dependencies(job: CompileJob, files: set[str]) -> None:
    real = sorted(file.replace(" ", "\\ ") for file in files if Path(file).is_file())
    Path(f"{job.output}.d").write_text(f"{job.output}: {' '.join(real)}\n")


def _run(exports: str, step: str) -> str:
    return subprocess.check_output(exports + step, shell=True, stderr=subprocess.STDOUT, text=True)
