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
    score_us: 1258.25
    interval: ±2.07%
    speedup: 1.0
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 45.92 µs ±0.14%, 46.8 TFLOP/s, 69.8% of light
      m=4096 n=4096 k=4096: 2268.3 µs ±0.09%, 60.6 TFLOP/s, 90.4% of light
      m=8192 n=8192 k=8192: 19124.6 µs ±6.13%, 57.5 TFLOP/s, 85.8% of light
  - rank: 2
    submission: ptx_tensor_cores
    author: kernel-harness
    score_us: 1335.17
    interval: ±1.45%
    speedup: 0.942
    marks: unstable, edited
    cases:
      m=1024 n=1024 k=1024: 51.07 µs ±0.19%, 42.0 TFLOP/s, 62.8% of light
      m=4096 n=4096 k=4096: 2354.4 µs ±0.13%, 58.4 TFLOP/s, 87.1% of light
      m=8192 n=8192 k=8192: 19795.1 µs ±4.09%, 55.5 TFLOP/s, 82.9% of light
  - rank: 3
    submission: int8_split
    author: kernel-harness
    score_us: 1424.39
    interval: ±1.47%
    speedup: 0.883
    marks: unstable, edited
    cases:
      m=1024 n=1024 k=1024: 96.48 µs ±0.17%, 22.3 TFLOP/s, 33.2% of light
      m=4096 n=4096 k=4096: 2067.4 µs ±0.13%, 66.5 TFLOP/s, 99.2% of light
      m=8192 n=8192 k=8192: 14488.6 µs ±4.19%, 75.9 TFLOP/s, 113.3% of light
  - rank: 4
    submission: triton_dot
    author: kernel-harness
    score_us: 1621.64
    interval: ±0.42%
    speedup: 0.776
    marks: unstable, edited
    cases:
      m=1024 n=1024 k=1024: 56.27 µs ±0.14%, 38.2 TFLOP/s, 57.0% of light
      m=4096 n=4096 k=4096: 2859.7 µs ±0.18%, 48.1 TFLOP/s, 71.7% of light
      m=8192 n=8192 k=8192: 26500.5 µs ±1.05%, 41.5 TFLOP/s, 61.9% of light
  - rank: 5
    submission: cuda_tiled
    author: kernel-harness
    score_us: 5850.99
    interval: ±1.31%
    speedup: 0.215
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 261.57 µs ±0.10%, 8.2 TFLOP/s, 12.3% of light
      m=4096 n=4096 k=4096: 9531.1 µs ±0.21%, 14.4 TFLOP/s, 21.5% of light
      m=8192 n=8192 k=8192: 80345.7 µs ±3.78%, 13.7 TFLOP/s, 20.4% of light
  - rank: 6
    submission: cuda_naive
    author: kernel-harness
    score_us: 22735.31
    interval: ±0.09%
    speedup: 0.055
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 695.04 µs ±0.12%, 3.1 TFLOP/s, 4.6% of light
      m=4096 n=4096 k=4096: 44918.5 µs ±0.04%, 3.1 TFLOP/s, 4.6% of light
      m=8192 n=8192 k=8192: 376415.1 µs ±0.19%, 2.9 TFLOP/s, 4.4% of light
- task: grayscale
  device: NVIDIA H100 80GB HBM3
  task_version: 15fe1665be0e
  method: context-events/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: ptx_bulk_copy
    author: kernel-harness
    score_us: 341.25
    interval: ±0.10%
    speedup: 1.014
    cases:
      size=1024: 8.48 µs ±0.75%, 1978 GB/s, 59.0% of light, not ranked
      size=4096: 85.44 µs ±0.15%, 3142 GB/s, 93.7% of light
      size=16384: 1362.9 µs ±0.05%, 3151 GB/s, 94.0% of light
  - rank: 1
    submission: triton_block_pointers
    author: kernel-harness
    score_us: 341.86
    interval: ±0.11%
    speedup: 1.012
    cases:
      size=1024: 8.70 µs ±0.74%, 1928 GB/s, 57.5% of light, not ranked
      size=4096: 85.66 µs ±0.19%, 3134 GB/s, 93.5% of light
      size=16384: 1364.3 µs ±0.03%, 3148 GB/s, 93.9% of light
  - rank: 1
    submission: ptx_vector
    author: kernel-harness
    score_us: 342.61
    interval: ±0.11%
    speedup: 1.01
    cases:
      size=1024: 8.56 µs ±0.93%, 1960 GB/s, 58.5% of light, not ranked
      size=4096: 85.73 µs ±0.19%, 3131 GB/s, 93.4% of light
      size=16384: 1369.2 µs ±0.04%, 3137 GB/s, 93.6% of light
  - rank: 1
    submission: cuda_float4
    author: kernel-harness
    score_us: 342.69
    interval: ±0.10%
    speedup: 1.009
    cases:
      size=1024: 8.54 µs ±0.75%, 1964 GB/s, 58.6% of light, not ranked
      size=4096: 85.78 µs ±0.17%, 3129 GB/s, 93.4% of light
      size=16384: 1369.1 µs ±0.06%, 3137 GB/s, 93.6% of light
  - rank: 5
    submission: triton_contiguous
    author: kernel-harness
    score_us: 343.03
    interval: ±0.08%
    speedup: 1.008
    cases:
      size=1024: 8.45 µs ±0.76%, 1986 GB/s, 59.2% of light, not ranked
      size=4096: 85.92 µs ±0.15%, 3124 GB/s, 93.2% of light
      size=16384: 1369.5 µs ±0.02%, 3136 GB/s, 93.6% of light
  - rank: 6
    submission: torch_compile
    author: kernel-harness
    score_us: 345.9
    interval: ±0.10%
    speedup: 1.0
    cases:
      size=1024: 8.74 µs ±0.73%, 1920 GB/s, 57.3% of light, not ranked
      size=4096: 87.01 µs ±0.15%, 3085 GB/s, 92.0% of light
      size=16384: 1375.1 µs ±0.05%, 3123 GB/s, 93.2% of light
  - rank: 7
    submission: torch_eager
    author: kernel-harness
    score_us: 1531.81
    interval: ±0.04%
    speedup: 0.226
    cases:
      size=1024: 28.10 µs ±0.23%, 597 GB/s, 17.8% of light, not ranked
      size=4096: 386.32 µs ±0.07%, 695 GB/s, 20.7% of light
      size=16384: 6073.8 µs ±0.01%, 707 GB/s, 21.1% of light
- task: lane64
  device: NVIDIA H100 80GB HBM3
  task_version: bda2b0e74513
  method: context-events/1
  baseline: interpreter
  entries:
  - rank: 1
    submission: compiled
    author: kernel-harness
    score_us: 156.97
    interval: ±0.21%
    speedup: 14.57
    marks: edited
    cases:
      program=euclid lanes=1048576: 452.29 µs ±0.37%, 1.0 T instructions/s
      program=lookups lanes=262144: 28.77 µs ±0.22%, 102.9 T instructions/s
      program=multiply_add lanes=131072: 415.76 µs ±0.17%, 94.6 G instructions/s
      program=reduction lanes=16384: 112.22 µs ±0.11%, 112.6 G instructions/s
  - rank: 2
    submission: ptx_carry
    author: kernel-harness
    score_us: 1121.2
    interval: ±0.20%
    speedup: 2.04
    marks: edited
    cases:
      program=euclid lanes=1048576: 6146.3 µs ±0.30%, 75.5 G instructions/s
      program=lookups lanes=262144: 570.38 µs ±0.15%, 5.2 T instructions/s
      program=multiply_add lanes=131072: 1399.4 µs ±0.19%, 28.1 G instructions/s
      program=reduction lanes=16384: 322.11 µs ±0.16%, 39.2 G instructions/s
  - rank: 3
    submission: optimised
    author: kernel-harness
    score_us: 1280.61
    interval: ±0.26%
    speedup: 1.786
    cases:
      program=euclid lanes=1048576: 6218.1 µs ±0.56%, 74.9 G instructions/s
      program=lookups lanes=262144: 579.42 µs ±0.20%, 5.1 T instructions/s
      program=multiply_add lanes=131072: 2324.3 µs ±0.22%, 16.9 G instructions/s
      program=reduction lanes=16384: 321.15 µs ±0.09%, 39.3 G instructions/s
  - rank: 4
    submission: interpreter
    author: kernel-harness
    score_us: 2287.09
    interval: ±0.17%
    speedup: 1.0
    cases:
      program=euclid lanes=1048576: 5826.6 µs ±0.30%, 79.9 G instructions/s
      program=lookups lanes=262144: 6668.9 µs ±0.10%, 443.9 G instructions/s
      program=multiply_add lanes=131072: 2277.9 µs ±0.25%, 17.3 G instructions/s
      program=reduction lanes=16384: 309.12 µs ±0.08%, 40.9 G instructions/s
  - rank: 5
    submission: lowest_pc
    author: kernel-harness
    score_us: 3325.25
    interval: ±0.26%
    speedup: 0.688
    cases:
      program=euclid lanes=1048576: 17883.5 µs ±0.79%, 26.0 G instructions/s
      program=lookups lanes=262144: 7979.8 µs ±0.08%, 371.0 G instructions/s
      program=multiply_add lanes=131072: 2327.5 µs ±0.19%, 16.9 G instructions/s
      program=reduction lanes=16384: 368.10 µs ±0.09%, 34.3 G instructions/s
- task: row_scan
  device: NVIDIA H100 80GB HBM3
  task_version: ca39e899d1d4
  method: context-events/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: ptx_look_back
    author: kernel-harness
    score_us: 412.44
    interval: ±0.13%
    speedup: 2.604
    cases:
      h=4096 w=4096: 100.96 µs ±0.13%, 2991 GB/s, 89.2% of light
      h=16384 w=16384: 1675.6 µs ±0.11%, 2884 GB/s, 86.0% of light
      h=64 w=1048576: 414.75 µs ±0.16%, 2912 GB/s, 86.9% of light
  - rank: 2
    submission: triton_rows
    author: kernel-harness
    score_us: 683.91
    interval: ±0.11%
    speedup: 1.57
    cases:
      h=4096 w=4096: 114.08 µs ±0.17%, 2647 GB/s, 79.0% of light
      h=16384 w=16384: 1744.8 µs ±0.03%, 2769 GB/s, 82.6% of light
      h=64 w=1048576: 1607.1 µs ±0.12%, 752 GB/s, 22.4% of light
  - rank: 3
    submission: torch_compile
    author: kernel-harness
    score_us: 1073.83
    interval: ±0.12%
    speedup: 1.0
    marks: unaudited
    cases:
      h=4096 w=4096: 162.98 µs ±0.20%, 1853 GB/s, 55.3% of light
      h=16384 w=16384: 3042.8 µs ±0.04%, 1588 GB/s, 47.4% of light
      h=64 w=1048576: 2497.0 µs ±0.14%, 484 GB/s, 14.4% of light
  - rank: 4
    submission: cuda_three_pass
    author: kernel-harness
    score_us: 1278.17
    interval: ±0.07%
    speedup: 0.84
    cases:
      h=4096 w=4096: 331.55 µs ±0.15%, 911 GB/s, 27.2% of light
      h=16384 w=16384: 4982.0 µs ±0.04%, 970 GB/s, 28.9% of light
      h=64 w=1048576: 1264.2 µs ±0.06%, 956 GB/s, 28.5% of light
- task: sum_i64
  device: NVIDIA H100 80GB HBM3
  task_version: 0cd784807550
  method: context-events/1
  baseline: torch_sum
  entries:
  - rank: 1
    submission: ptx_one_pass
    author: kernel-harness
    score_us: 176.79
    interval: ±0.33%
    speedup: 1.077
    cases:
      n=1048576: 7.17 µs ±0.89%, 1170 GB/s, 34.9% of light, not ranked
      n=16777216: 46.24 µs ±0.62%, 2903 GB/s, 86.6% of light
      n=268435456: 675.92 µs ±0.06%, 3177 GB/s, 94.8% of light
  - rank: 2
    submission: triton_atomic
    author: kernel-harness
    score_us: 181.63
    interval: ±0.13%
    speedup: 1.048
    cases:
      n=1048576: 8.67 µs ±0.74%, 967 GB/s, 28.9% of light, not ranked
      n=16777216: 48.61 µs ±0.20%, 2761 GB/s, 82.4% of light
      n=268435456: 678.67 µs ±0.06%, 3164 GB/s, 94.4% of light
  - rank: 3
    submission: cuda_cooperative
    author: kernel-harness
    score_us: 188.06
    interval: ±0.16%
    speedup: 1.012
    cases:
      n=1048576: 9.95 µs ±0.64%, 843 GB/s, 25.1% of light, not ranked
      n=16777216: 50.53 µs ±0.25%, 2656 GB/s, 79.2% of light
      n=268435456: 699.90 µs ±0.09%, 3068 GB/s, 91.5% of light
  - rank: 3
    submission: cub_reduce
    author: kernel-harness
    score_us: 188.54
    interval: ±0.15%
    speedup: 1.01
    cases:
      n=1048576: 9.79 µs ±0.65%, 857 GB/s, 25.6% of light, not ranked
      n=16777216: 51.09 µs ±0.22%, 2627 GB/s, 78.4% of light
      n=268435456: 695.79 µs ±0.09%, 3086 GB/s, 92.1% of light
  - rank: 5
    submission: torch_sum
    author: kernel-harness
    score_us: 190.39
    interval: ±0.10%
    speedup: 1.0
    cases:
      n=1048576: 11.36 µs ±0.56%, 738 GB/s, 22.0% of light, not ranked
      n=16777216: 52.58 µs ±0.12%, 2553 GB/s, 76.2% of light
      n=268435456: 689.44 µs ±0.07%, 3115 GB/s, 92.9% of light
