# Derived from results/ by `harness eval` and `harness board`. Edits here are overwritten.
format: 1
boards:
- task: dgemm
  device: NVIDIA H100 80GB HBM3
  task_version: d61da372e789
  method: context-events/1
  baseline: cublas
  entries:
  - rank: 1
    submission: cublas
    author: kernel-harness
    score_us: 1275.55
    interval: ±1.77%
    speedup: 1.0
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 46.27 µs ±0.21%, 46.4 TFLOP/s, 69.3% of light
      m=4096 n=4096 k=4096: 2285.1 µs ±0.08%, 60.1 TFLOP/s, 89.8% of light
      m=8192 n=8192 k=8192: 19627.3 µs ±5.12%, 56.0 TFLOP/s, 83.6% of light
  - rank: 2
    submission: ptx_tensor_cores
    author: kernel-harness
    score_us: 1339.24
    interval: ±1.24%
    speedup: 0.952
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 51.10 µs ±0.13%, 42.0 TFLOP/s, 62.7% of light
      m=4096 n=4096 k=4096: 2369.7 µs ±0.11%, 58.0 TFLOP/s, 86.6% of light
      m=8192 n=8192 k=8192: 19834.6 µs ±3.46%, 55.4 TFLOP/s, 82.7% of light
  - rank: 3
    submission: int8_split
    author: kernel-harness
    score_us: 1423.32
    interval: ±1.48%
    speedup: 0.896
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 96.66 µs ±0.18%, 22.2 TFLOP/s, 33.2% of light
      m=4096 n=4096 k=4096: 2063.2 µs ±0.15%, 66.6 TFLOP/s, 99.4% of light
      m=8192 n=8192 k=8192: 14458.7 µs ±4.17%, 76.0 TFLOP/s, 113.5% of light
  - rank: 4
    submission: triton_dot
    author: kernel-harness
    score_us: 1616.67
    interval: ±0.70%
    speedup: 0.789
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 56.08 µs ±0.14%, 38.3 TFLOP/s, 57.2% of light
      m=4096 n=4096 k=4096: 2923.3 µs ±0.11%, 47.0 TFLOP/s, 70.2% of light
      m=8192 n=8192 k=8192: 25774.4 µs ±1.96%, 42.7 TFLOP/s, 63.7% of light
  - rank: 5
    submission: cuda_tiled
    author: kernel-harness
    score_us: 5839.91
    interval: ±1.10%
    speedup: 0.218
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 261.58 µs ±0.15%, 8.2 TFLOP/s, 12.3% of light
      m=4096 n=4096 k=4096: 9506.0 µs ±0.13%, 14.5 TFLOP/s, 21.6% of light
      m=8192 n=8192 k=8192: 80095.5 µs ±3.05%, 13.7 TFLOP/s, 20.5% of light
  - rank: 6
    submission: cuda_naive
    author: kernel-harness
    score_us: 22732.43
    interval: ±0.15%
    speedup: 0.056
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 694.61 µs ±0.13%, 3.1 TFLOP/s, 4.6% of light
      m=4096 n=4096 k=4096: 44854.8 µs ±0.04%, 3.1 TFLOP/s, 4.6% of light
      m=8192 n=8192 k=8192: 377040.9 µs ±0.33%, 2.9 TFLOP/s, 4.4% of light
- task: grayscale
  device: NVIDIA H100 80GB HBM3
  task_version: 15fe1665be0e
  method: context-events/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: ptx_bulk_copy
    author: kernel-harness
    score_us: 339.79
    interval: ±0.10%
    speedup: 1.003
    cases:
      size=1024: 8.26 µs ±0.39%, 2032 GB/s, 60.6% of light, not ranked
      size=4096: 84.93 µs ±0.19%, 3161 GB/s, 94.3% of light
      size=16384: 1359.5 µs ±0.07%, 3159 GB/s, 94.2% of light
  - rank: 1
    submission: cuda_float4
    author: kernel-harness
    score_us: 340.22
    interval: ±0.09%
    speedup: 1.002
    cases:
      size=1024: 8.38 µs ±0.38%, 2001 GB/s, 59.7% of light, not ranked
      size=4096: 85.22 µs ±0.15%, 3150 GB/s, 94.0% of light
      size=16384: 1358.3 µs ±0.04%, 3162 GB/s, 94.3% of light
  - rank: 1
    submission: triton_contiguous
    author: kernel-harness
    score_us: 340.34
    interval: ±0.09%
    speedup: 1.002
    cases:
      size=1024: 8.40 µs ±0.57%, 1997 GB/s, 59.6% of light, not ranked
      size=4096: 85.25 µs ±0.15%, 3149 GB/s, 93.9% of light
      size=16384: 1358.8 µs ±0.04%, 3161 GB/s, 94.3% of light
  - rank: 1
    submission: ptx_vector
    author: kernel-harness
    score_us: 340.42
    interval: ±0.09%
    speedup: 1.001
    cases:
      size=1024: 8.51 µs ±0.38%, 1971 GB/s, 58.8% of light, not ranked
      size=4096: 85.28 µs ±0.15%, 3148 GB/s, 93.9% of light
      size=16384: 1358.9 µs ±0.03%, 3161 GB/s, 94.3% of light
  - rank: 1
    submission: torch_compile
    author: kernel-harness
    score_us: 340.93
    interval: ±0.11%
    speedup: 1.0
    cases:
      size=1024: 8.83 µs ±0.36%, 1900 GB/s, 56.7% of light, not ranked
      size=4096: 85.41 µs ±0.19%, 3143 GB/s, 93.8% of light
      size=16384: 1360.9 µs ±0.04%, 3156 GB/s, 94.1% of light
  - rank: 1
    submission: triton_block_pointers
    author: kernel-harness
    score_us: 341.11
    interval: ±0.11%
    speedup: 0.999
    cases:
      size=1024: 8.16 µs ±0.39%, 2056 GB/s, 61.3% of light, not ranked
      size=4096: 85.60 µs ±0.15%, 3136 GB/s, 93.5% of light
      size=16384: 1359.3 µs ±0.06%, 3160 GB/s, 94.3% of light
  - rank: 7
    submission: torch_eager
    author: kernel-harness
    score_us: 1525.06
    interval: ±0.05%
    speedup: 0.224
    cases:
      size=1024: 27.73 µs ±0.17%, 605 GB/s, 18.0% of light, not ranked
      size=4096: 384.38 µs ±0.07%, 698 GB/s, 20.8% of light
      size=16384: 6050.7 µs ±0.03%, 710 GB/s, 21.2% of light
- task: row_scan
  device: NVIDIA H100 80GB HBM3
  task_version: ca39e899d1d4
  method: context-events/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: ptx_look_back
    author: kernel-harness
    score_us: 411.44
    interval: ±0.15%
    speedup: 2.617
    cases:
      h=4096 w=4096: 100.80 µs ±0.19%, 2996 GB/s, 89.4% of light
      h=16384 w=16384: 1672.0 µs ±0.16%, 2890 GB/s, 86.2% of light
      h=64 w=1048576: 413.28 µs ±0.12%, 2923 GB/s, 87.2% of light
  - rank: 2
    submission: triton_rows
    author: kernel-harness
    score_us: 683.12
    interval: ±0.09%
    speedup: 1.576
    cases:
      h=4096 w=4096: 113.95 µs ±0.14%, 2650 GB/s, 79.1% of light
      h=16384 w=16384: 1741.5 µs ±0.04%, 2775 GB/s, 82.8% of light
      h=64 w=1048576: 1606.4 µs ±0.10%, 752 GB/s, 22.4% of light
  - rank: 3
    submission: torch_compile
    author: kernel-harness
    score_us: 1076.86
    interval: ±0.08%
    speedup: 1.0
    marks: unaudited
    cases:
      h=4096 w=4096: 164.18 µs ±0.19%, 1839 GB/s, 54.9% of light
      h=16384 w=16384: 3050.2 µs ±0.04%, 1584 GB/s, 47.3% of light
      h=64 w=1048576: 2493.7 µs ±0.03%, 484 GB/s, 14.5% of light
  - rank: 4
    submission: cuda_three_pass
    author: kernel-harness
    score_us: 1272.95
    interval: ±0.07%
    speedup: 0.846
    cases:
      h=4096 w=4096: 330.37 µs ±0.13%, 914 GB/s, 27.3% of light
      h=16384 w=16384: 4962.0 µs ±0.04%, 974 GB/s, 29.0% of light
      h=64 w=1048576: 1258.3 µs ±0.09%, 960 GB/s, 28.6% of light
- task: sum_i64
  device: NVIDIA H100 80GB HBM3
  task_version: 0cd784807550
  method: context-events/1
  baseline: torch_sum
  entries:
  - rank: 1
    submission: ptx_one_pass
    author: kernel-harness
    score_us: 174.24
    interval: ±0.39%
    speedup: 1.079
    cases:
      n=1048576: 7.10 µs ±0.45%, 1181 GB/s, 35.2% of light, not ranked
      n=16777216: 45.63 µs ±0.70%, 2941 GB/s, 87.7% of light
      n=268435456: 665.31 µs ±0.09%, 3228 GB/s, 96.3% of light
  - rank: 2
    submission: triton_atomic
    author: kernel-harness
    score_us: 180.04
    interval: ±0.12%
    speedup: 1.044
    cases:
      n=1048576: 8.96 µs ±0.71%, 936 GB/s, 27.9% of light, not ranked
      n=16777216: 48.50 µs ±0.16%, 2768 GB/s, 82.6% of light
      n=268435456: 668.38 µs ±0.14%, 3213 GB/s, 95.8% of light
  - rank: 3
    submission: cuda_cooperative
    author: kernel-harness
    score_us: 183.85
    interval: ±0.15%
    speedup: 1.023
    cases:
      n=1048576: 9.82 µs ±0.33%, 854 GB/s, 25.5% of light, not ranked
      n=16777216: 49.76 µs ±0.19%, 2697 GB/s, 80.5% of light
      n=268435456: 679.30 µs ±0.11%, 3161 GB/s, 94.3% of light
  - rank: 4
    submission: cub_reduce
    author: kernel-harness
    score_us: 184.96
    interval: ±0.12%
    speedup: 1.017
    cases:
      n=1048576: 9.73 µs ±0.33%, 862 GB/s, 25.7% of light, not ranked
      n=16777216: 50.59 µs ±0.13%, 2653 GB/s, 79.1% of light
      n=268435456: 676.21 µs ±0.11%, 3176 GB/s, 94.7% of light
  - rank: 5
    submission: torch_sum
    author: kernel-harness
    score_us: 188.03
    interval: ±0.13%
    speedup: 1.0
    cases:
      n=1048576: 11.42 µs ±0.28%, 734 GB/s, 21.9% of light, not ranked
      n=16777216: 52.32 µs ±0.12%, 2565 GB/s, 76.5% of light
      n=268435456: 675.78 µs ±0.16%, 3178 GB/s, 94.8% of light
