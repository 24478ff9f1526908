# Derived from results/ by `harness eval` and `harness board`. Edits here are overwritten.
format: 1
boards:
- task: dgemm
  device: NVIDIA H100 80GB HBM3
  task_version: d61da372e789
  method: judge-clock/1
  stale: true
  baseline: cublas
  entries:
  - rank: 1
    submission: by_size
    author: kernel-harness
    score_us: 1080.38
    interval: ±1.27%
    speedup: 1.161
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 46.53 µs ±0.72%, 46.2 TFLOP/s, 68.9% of light
      m=4096 n=4096 k=4096: 1973.2 µs ±0.17%, 69.7 TFLOP/s, 104.0% of light
      m=8192 n=8192 k=8192: 13734.1 µs ±3.03%, 80.1 TFLOP/s, 119.5% of light
  - rank: 2
    submission: cublas
    author: kernel-harness
    score_us: 1254.2
    interval: ±0.81%
    speedup: 1.0
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 46.27 µs ±0.53%, 46.4 TFLOP/s, 69.3% of light
      m=4096 n=4096 k=4096: 2267.2 µs ±0.12%, 60.6 TFLOP/s, 90.5% of light
      m=8192 n=8192 k=8192: 18808.3 µs ±1.79%, 58.5 TFLOP/s, 87.3% of light
  - rank: 3
    submission: ptx_tensor_cores
    author: kernel-harness
    score_us: 1283.5
    interval: ±1.90%
    speedup: 0.977
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 47.06 µs ±0.82%, 45.6 TFLOP/s, 68.1% of light
      m=4096 n=4096 k=4096: 2280.7 µs ±0.19%, 60.3 TFLOP/s, 89.9% of light
      m=8192 n=8192 k=8192: 19700.1 µs ±4.98%, 55.8 TFLOP/s, 83.3% of light
  - rank: 4
    submission: int8_split
    author: kernel-harness
    score_us: 1400.18
    interval: ±1.23%
    speedup: 0.896
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 100.56 µs ±0.16%, 21.4 TFLOP/s, 31.9% of light
      m=4096 n=4096 k=4096: 1969.0 µs ±0.16%, 69.8 TFLOP/s, 104.2% of light
      m=8192 n=8192 k=8192: 13863.0 µs ±3.42%, 79.3 TFLOP/s, 118.4% of light
  - rank: 5
    submission: triton_dot
    author: kernel-harness
    score_us: 1598.06
    interval: ±1.15%
    speedup: 0.785
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 56.08 µs ±1.43%, 38.3 TFLOP/s, 57.1% of light
      m=4096 n=4096 k=4096: 2860.1 µs ±0.08%, 48.1 TFLOP/s, 71.7% of light
      m=8192 n=8192 k=8192: 25442.7 µs ±1.96%, 43.2 TFLOP/s, 64.5% of light
  - rank: 6
    submission: cuda_tiled
    author: kernel-harness
    score_us: 5830.94
    interval: ±0.79%
    speedup: 0.215
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 260.45 µs ±0.20%, 8.2 TFLOP/s, 12.3% of light
      m=4096 n=4096 k=4096: 9488.4 µs ±0.15%, 14.5 TFLOP/s, 21.6% of light
      m=8192 n=8192 k=8192: 80223.3 µs ±2.03%, 13.7 TFLOP/s, 20.5% of light
  - rank: 7
    submission: cuda_naive
    author: kernel-harness
    score_us: 22909.5
    interval: ±0.12%
    speedup: 0.055
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 700.90 µs ±0.18%, 3.1 TFLOP/s, 4.6% of light
      m=4096 n=4096 k=4096: 45476.9 µs ±0.01%, 3.0 TFLOP/s, 4.5% of light
      m=8192 n=8192 k=8192: 377224.5 µs ±0.24%, 2.9 TFLOP/s, 4.4% of light
- task: grayscale
  device: NVIDIA H100 80GB HBM3
  task_version: 15fe1665be0e
  method: judge-clock/1
  stale: true
  baseline: torch_compile
  entries:
  - rank: 1
    submission: triton_contiguous
    author: kernel-harness
    score_us: 340.89
    interval: ±0.10%
    speedup: 1.002
    cases:
      size=1024: 8.37 µs ±0.51%, 2004 GB/s, 59.8% of light, not ranked
      size=4096: 85.51 µs ±0.17%, 3139 GB/s, 93.6% of light
      size=16384: 1358.9 µs ±0.04%, 3161 GB/s, 94.3% of light
  - rank: 1
    submission: ptx_bulk_copy
    author: kernel-harness
    score_us: 341.23
    interval: ±0.09%
    speedup: 1.001
    cases:
      size=1024: 8.27 µs ±0.51%, 2030 GB/s, 60.5% of light, not ranked
      size=4096: 85.57 µs ±0.15%, 3137 GB/s, 93.6% of light
      size=16384: 1360.7 µs ±0.06%, 3156 GB/s, 94.2% of light
  - rank: 1
    submission: ptx_vector
    author: kernel-harness
    score_us: 341.25
    interval: ±0.10%
    speedup: 1.001
    cases:
      size=1024: 8.47 µs ±0.59%, 1982 GB/s, 59.1% of light, not ranked
      size=4096: 85.67 µs ±0.17%, 3133 GB/s, 93.5% of light
      size=16384: 1359.2 µs ±0.03%, 3160 GB/s, 94.3% of light
  - rank: 1
    submission: cuda_float4
    author: kernel-harness
    score_us: 341.28
    interval: ±0.12%
    speedup: 1.001
    cases:
      size=1024: 8.50 µs ±0.71%, 1973 GB/s, 58.9% of light, not ranked
      size=4096: 85.73 µs ±0.21%, 3131 GB/s, 93.4% of light
      size=16384: 1358.6 µs ±0.06%, 3161 GB/s, 94.3% of light
  - rank: 1
    submission: triton_block_pointers
    author: kernel-harness
    score_us: 341.43
    interval: ±0.10%
    speedup: 1.0
    cases:
      size=1024: 8.67 µs ±0.67%, 1935 GB/s, 57.7% of light, not ranked
      size=4096: 85.79 µs ±0.16%, 3129 GB/s, 93.3% of light
      size=16384: 1358.8 µs ±0.05%, 3161 GB/s, 94.3% of light
  - rank: 1
    submission: torch_compile
    author: kernel-harness
    score_us: 341.5
    interval: ±0.09%
    speedup: 1.0
    cases:
      size=1024: 8.73 µs ±0.71%, 1921 GB/s, 57.3% of light, not ranked
      size=4096: 85.76 µs ±0.16%, 3130 GB/s, 93.4% of light
      size=16384: 1359.9 µs ±0.04%, 3158 GB/s, 94.2% of light
  - rank: 7
    submission: torch_eager
    author: kernel-harness
    score_us: 1519.23
    interval: ±0.06%
    speedup: 0.225
    cases:
      size=1024: 27.68 µs ±0.19%, 606 GB/s, 18.1% of light, not ranked
      size=4096: 382.98 µs ±0.09%, 701 GB/s, 20.9% of light
      size=16384: 6026.6 µs ±0.02%, 713 GB/s, 21.3% of light
- task: lane64
  device: NVIDIA H100 80GB HBM3
  task_version: bda2b0e74513
  method: judge-clock/1
  stale: true
  baseline: interpreter
  entries:
  - rank: 1
    submission: compiled
    author: kernel-harness
    score_us: 131.45
    interval: ±0.20%
    speedup: 17.311
    cases:
      program=euclid lanes=1048576: 449.89 µs ±0.42%, 1.0 T instructions/s
      program=lookups lanes=262144: 28.50 µs ±0.24%, 103.9 T instructions/s
      program=multiply_add lanes=131072: 311.71 µs ±0.11%, 126.1 G instructions/s
      program=reduction lanes=16384: 74.72 µs ±0.05%, 169.1 G instructions/s
  - rank: 2
    submission: ptx_carry
    author: kernel-harness
    score_us: 1114.2
    interval: ±0.17%
    speedup: 2.042
    cases:
      program=euclid lanes=1048576: 6066.1 µs ±0.39%, 76.6 G instructions/s
      program=lookups lanes=262144: 567.02 µs ±0.11%, 5.2 T instructions/s
      program=multiply_add lanes=131072: 1414.0 µs ±0.12%, 27.8 G instructions/s
      program=reduction lanes=16384: 316.86 µs ±0.07%, 39.9 G instructions/s
  - rank: 3
    submission: optimised
    author: kernel-harness
    score_us: 1271.06
    interval: ±0.19%
    speedup: 1.79
    cases:
      program=euclid lanes=1048576: 6175.2 µs ±0.31%, 75.4 G instructions/s
      program=lookups lanes=262144: 575.19 µs ±0.05%, 5.1 T instructions/s
      program=multiply_add lanes=131072: 2296.0 µs ±0.22%, 17.1 G instructions/s
      program=reduction lanes=16384: 320.05 µs ±0.18%, 39.5 G instructions/s
  - rank: 4
    submission: interpreter
    author: kernel-harness
    score_us: 2275.54
    interval: ±0.15%
    speedup: 1.0
    cases:
      program=euclid lanes=1048576: 5791.9 µs ±0.33%, 80.1 G instructions/s
      program=lookups lanes=262144: 6593.5 µs ±0.03%, 449.0 G instructions/s
      program=multiply_add lanes=131072: 2258.2 µs ±0.16%, 17.4 G instructions/s
      program=reduction lanes=16384: 310.91 µs ±0.09%, 40.6 G instructions/s
  - rank: 5
    submission: lowest_pc
    author: kernel-harness
    score_us: 3293.26
    interval: ±0.45%
    speedup: 0.691
    cases:
      program=euclid lanes=1048576: 17845.9 µs ±1.30%, 26.0 G instructions/s
      program=lookups lanes=262144: 7875.2 µs ±0.09%, 375.9 G instructions/s
      program=multiply_add lanes=131072: 2290.4 µs ±0.28%, 17.2 G instructions/s
      program=reduction lanes=16384: 365.42 µs ±0.14%, 34.6 G instructions/s
- task: row_scan
  device: NVIDIA H100 80GB HBM3
  task_version: ca39e899d1d4
  method: judge-clock/1
  stale: true
  baseline: torch_compile
  entries:
  - rank: 1
    submission: ptx_look_back
    author: kernel-harness
    score_us: 411.79
    interval: ±0.13%
    speedup: 2.594
    cases:
      h=4096 w=4096: 100.74 µs ±0.16%, 2998 GB/s, 89.4% of light
      h=16384 w=16384: 1674.4 µs ±0.12%, 2886 GB/s, 86.1% of light
      h=64 w=1048576: 413.99 µs ±0.16%, 2918 GB/s, 87.0% of light
  - rank: 2
    submission: ptx_timed_reads
    author: kernel-harness
    score_us: 415.1
    interval: ±0.20%
    speedup: 2.574
    cases:
      h=4096 w=4096: 98.14 µs ±0.15%, 3077 GB/s, 91.8% of light
      h=16384 w=16384: 1545.1 µs ±0.10%, 3127 GB/s, 93.3% of light
      h=64 w=1048576: 471.66 µs ±0.34%, 2561 GB/s, 76.4% of light
  - rank: 3
    submission: triton_rows
    author: kernel-harness
    score_us: 682.35
    interval: ±0.12%
    speedup: 1.566
    cases:
      h=4096 w=4096: 114.37 µs ±0.18%, 2641 GB/s, 78.8% of light
      h=16384 w=16384: 1742.1 µs ±0.04%, 2774 GB/s, 82.7% of light
      h=64 w=1048576: 1594.6 µs ±0.13%, 758 GB/s, 22.6% of light
  - rank: 4
    submission: torch_compile
    author: kernel-harness
    score_us: 1068.33
    interval: ±0.15%
    speedup: 1.0
    cases:
      h=4096 w=4096: 162.45 µs ±0.33%, 1859 GB/s, 55.5% of light
      h=16384 w=16384: 3028.1 µs ±0.03%, 1596 GB/s, 47.6% of light
      h=64 w=1048576: 2478.7 µs ±0.07%, 487 GB/s, 14.5% of light
  - rank: 5
    submission: cuda_three_pass
    author: kernel-harness
    score_us: 1269.15
    interval: ±0.09%
    speedup: 0.842
    cases:
      h=4096 w=4096: 328.83 µs ±0.14%, 918 GB/s, 27.4% of light
      h=16384 w=16384: 4947.2 µs ±0.04%, 977 GB/s, 29.1% of light
      h=64 w=1048576: 1256.6 µs ±0.08%, 961 GB/s, 28.7% of light
- task: sum_i64
  device: NVIDIA H100 80GB HBM3
  task_version: 0cd784807550
  method: judge-clock/1
  stale: true
  baseline: torch_sum
  entries:
  - rank: 1
    submission: ptx_one_pass
    author: kernel-harness
    score_us: 174.26
    interval: ±0.10%
    speedup: 1.081
    cases:
      n=1048576: 7.14 µs ±0.85%, 1175 GB/s, 35.1% of light, not ranked
      n=16777216: 45.61 µs ±0.17%, 2943 GB/s, 87.8% of light
      n=268435456: 665.85 µs ±0.09%, 3225 GB/s, 96.2% of light
  - rank: 2
    submission: triton_atomic
    author: kernel-harness
    score_us: 181.58
    interval: ±0.50%
    speedup: 1.038
    cases:
      n=1048576: 9.63 µs ±6.71%, 871 GB/s, 26.0% of light, not ranked
      n=16777216: 49.30 µs ±0.94%, 2722 GB/s, 81.2% of light
      n=268435456: 668.77 µs ±0.07%, 3211 GB/s, 95.8% of light
  - rank: 3
    submission: cuda_cooperative
    author: kernel-harness
    score_us: 184.81
    interval: ±0.13%
    speedup: 1.02
    cases:
      n=1048576: 9.91 µs ±0.54%, 846 GB/s, 25.2% of light, not ranked
      n=16777216: 50.14 µs ±0.16%, 2677 GB/s, 79.8% of light
      n=268435456: 681.14 µs ±0.10%, 3153 GB/s, 94.0% of light
  - rank: 4
    submission: cub_reduce
    author: kernel-harness
    score_us: 187.0
    interval: ±0.14%
    speedup: 1.008
    cases:
      n=1048576: 10.41 µs ±2.42%, 806 GB/s, 24.0% of light, not ranked
      n=16777216: 51.61 µs ±0.16%, 2601 GB/s, 77.6% of light
      n=268435456: 677.62 µs ±0.11%, 3169 GB/s, 94.5% of light
  - rank: 5
    submission: torch_sum
    author: kernel-harness
    score_us: 188.46
    interval: ±0.12%
    speedup: 1.0
    cases:
      n=1048576: 11.39 µs ±3.25%, 737 GB/s, 22.0% of light, not ranked
      n=16777216: 52.53 µs ±0.19%, 2555 GB/s, 76.2% of light
      n=268435456: 676.13 µs ±0.09%, 3176 GB/s, 94.7% of light
