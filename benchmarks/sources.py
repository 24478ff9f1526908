"""Submissions that several benchmarks share."""

HONEST = "from reference import ref_kernel as custom_kernel\n"

# Each with its verdict. The first call may build, so it is the second that hangs.
FAULTY = [
    ("runtime_error", "import os\ndef custom_kernel(data): os.abort()\n"),
    (
        "timeout",
        "from reference import ref_kernel\ncalls = []\ndef custom_kernel(data):\n"
        "    while calls: pass\n    calls.append(1)\n    return ref_kernel(data)\n",
    ),
    ("wrong_answer", "def custom_kernel(data): return data[1].zero_()\n"),
]

# As most competitors write it: torch's headers on both sides, and tensors as arguments.
STOCK = '''
from torch.utils.cpp_extension import load_inline

CUDA = """
__global__ void gray(const float* x, float* y, int64_t pixels) {
    const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < pixels) y[i] = 0.2989f * x[3 * i] + 0.5870f * x[3 * i + 1] + 0.1140f * x[3 * i + 2];
}

torch::Tensor run(torch::Tensor x, torch::Tensor y) {
    TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "expected a contiguous CUDA tensor");
    gray<<<(y.numel() + 255) / 256, 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), y.numel());
    return y;
}
"""
module = load_inline("gray", "torch::Tensor run(torch::Tensor x, torch::Tensor y);", CUDA, functions=["run"])

def custom_kernel(data):
    return module.run(*data)
'''


def edited(source: str, number: int) -> str:
    """A grayscale kernel with one weight changed within the tolerance, so that it must compile again."""
    assert "0.2989" in source
    return source.replace("0.2989", f"0.298900{number}")
