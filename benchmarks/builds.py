"""Stock load_inline builds, as torch runs them and as a worker does. It needs nvcc, but no GPU.

python -m benchmarks.builds
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.scratch import REPOSITORY, Report, timed
from benchmarks.sources import STOCK
from harness.core.toolchain import tool_path

# Uses much more of torch than most kernels do, and prints what its host code computes.
WIDE = '''
import torch
from torch.utils.cpp_extension import load_inline

CUDA = """
#include <torch/extension.h>
#include <c10/cuda/CUDAStream.h>
#include <c10/cuda/CUDAGuard.h>
#include <cuda_fp16.h>

namespace {
__constant__ float bias = 1;
template <typename T>
__global__ void scale(torch::PackedTensorAccessor32<T, 1, torch::RestrictPtrTraits> x, T factor) {
    if (threadIdx.x < x.size(0)) x[threadIdx.x] = x[threadIdx.x] * factor + T(bias);
}
}

torch::Tensor run(torch::Tensor x) {
    if (!x.is_cuda()) return torch::cumsum(x.index({torch::indexing::Slice(1)}) * 2, 0).to(torch::kHalf);
    const c10::cuda::CUDAGuard guard(x.device());
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "scale", [&] {
        scale<scalar_t><<<1, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
            x.packed_accessor32<scalar_t, 1, torch::RestrictPtrTraits>(), scalar_t(2));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return x;
}
"""
CPP = """
torch::Tensor run(torch::Tensor x);
torch::Tensor pooled(const torch::Tensor& x) {
    return torch::nn::functional::softmax(std::get<0>(torch::sort(x, 0, true)), 0);
}
TORCH_LIBRARY(wide, m) { m.def("pooled", pooled); }
"""
module = load_inline("wide", CPP, CUDA, functions=["run"], extra_cuda_cflags=["-O3", "--use_fast_math"])
print(module.run(torch.arange(5.0)), torch.ops.wide.pooled(torch.arange(3.0)))
'''
AS_A_WORKER = (
    "import pathlib, harness.worker.compilers.ninja_shim as shim; shim.install(pathlib.Path.cwd() / 'bin')"
)


def build(source: str, folder: Path, stock: bool) -> tuple[bytes, bytes]:
    """What the file prints, and its PTX and machine code. Both hold the folder's path, so it is shared."""
    shutil.rmtree(folder)
    folder.mkdir()
    settings = {"PATH": tool_path(), "PYTHONPATH": str(REPOSITORY), "TORCH_EXTENSIONS_DIR": str(folder)}
    settings |= {"TORCH_CUDA_ARCH_LIST": "9.0+PTX", "HARNESS_STOCK_BUILDS": "1" if stock else ""}
    program = [sys.executable, "-c", AS_A_WORKER + source]
    printed = subprocess.check_output(program, cwd=folder, env=os.environ | settings)
    (compiled,) = folder.glob("*/cuda.cuda.o")
    subprocess.check_call(["objcopy", "-O", "binary", "-j", ".nv_fatbin", compiled, folder / "device"])
    return printed, (folder / "device").read_bytes()


def main() -> None:
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        for name, source in {"grayscale": STOCK, "wide": WIDE}.items():
            stock_s, stock = timed(build, source, Path(folder), True)
            trimmed_s, trimmed = timed(build, source, Path(folder), False)
            print(f"      {name}: {stock_s:.1f} s stock, {trimmed_s:.1f} s trimmed, with Python's start")
            same = stock == trimmed and bool(stock[1])
            report.line(f"{name}: {len(trimmed[1])} bytes of device code, and the output", "as stock", same)
    report.exit()


if __name__ == "__main__":
    main()
