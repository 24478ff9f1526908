# Derived from results/ by `harness eval` and `harness board`. Edits here are overwritten.
format: 1
boards:
- task: grayscale
  device: NVIDIA H100 80GB HBM3
  task_version: 1585359c9eca
  method: context-events/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: ptx_vector
    author: kernel-harness
    score_us: 340.46
    interval: ±0.12%
    speedup: 1.002
    cases:
      size=1024: 8.54 µs ±0.37%, 1964 GB/s, 58.6% of light, not ranked
      size=4096: 85.34 µs ±0.22%, 3145 GB/s, 93.8% of light
      size=16384: 1358.2 µs ±0.07%, 3162 GB/s, 94.3% of light
  - rank: 1
    submission: cuda_float4
    author: kernel-harness
    score_us: 340.53
    interval: ±0.10%
    speedup: 1.001
    cases:
      size=1024: 8.51 µs ±0.38%, 1971 GB/s, 58.8% of light, not ranked
      size=4096: 85.38 µs ±0.19%, 3144 GB/s, 93.8% of light
      size=16384: 1358.2 µs ±0.06%, 3162 GB/s, 94.3% of light
  - rank: 1
    submission: ptx_bulk_copy
    author: kernel-harness
    score_us: 340.58
    interval: ±0.09%
    speedup: 1.001
    cases:
      size=1024: 8.50 µs ±0.56%, 1975 GB/s, 58.9% of light, not ranked
      size=4096: 85.28 µs ±0.15%, 3148 GB/s, 93.9% of light
      size=16384: 1360.2 µs ±0.07%, 3158 GB/s, 94.2% of light
  - rank: 1
    submission: triton_block_pointers
    author: kernel-harness
    score_us: 340.66
    interval: ±0.11%
    speedup: 1.001
    cases:
      size=1024: 8.61 µs ±0.74%, 1949 GB/s, 58.1% of light, not ranked
      size=4096: 85.39 µs ±0.17%, 3144 GB/s, 93.8% of light
      size=16384: 1359.1 µs ±0.06%, 3160 GB/s, 94.3% of light
  - rank: 1
    submission: triton_contiguous
    author: kernel-harness
    score_us: 340.68
    interval: ±0.11%
    speedup: 1.001
    cases:
      size=1024: 8.48 µs ±0.38%, 1978 GB/s, 59.0% of light, not ranked
      size=4096: 85.42 µs ±0.21%, 3142 GB/s, 93.7% of light
      size=16384: 1358.7 µs ±0.06%, 3161 GB/s, 94.3% of light
  - rank: 1
    submission: torch_compile
    author: kernel-harness
    score_us: 340.97
    interval: ±0.11%
    speedup: 1.0
    cases:
      size=1024: 8.13 µs ±0.39%, 2064 GB/s, 61.6% of light, not ranked
      size=4096: 85.49 µs ±0.21%, 3140 GB/s, 93.7% of light
      size=16384: 1360.0 µs ±0.03%, 3158 GB/s, 94.2% of light
  - rank: 7
    submission: torch_eager
    author: kernel-harness
    score_us: 1524.83
    interval: ±0.03%
    speedup: 0.224
    cases:
      size=1024: 27.81 µs ±0.12%, 603 GB/s, 18.0% of light, not ranked
      size=4096: 384.24 µs ±0.05%, 699 GB/s, 20.8% of light
      size=16384: 6051.2 µs ±0.01%, 710 GB/s, 21.2% of light
