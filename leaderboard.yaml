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
    score_us: 1248.34
    interval: ±0.45%
    speedup: 1.0
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 45.76 µs ±0.21%, 46.9 TFLOP/s, 70.0% of light
      m=4096 n=4096 k=4096: 2274.3 µs ±0.14%, 60.4 TFLOP/s, 90.2% of light
      m=8192 n=8192 k=8192: 18692.8 µs ±1.00%, 58.8 TFLOP/s, 87.8% of light
  - rank: 2
    submission: ptx_tensor_cores
    author: kernel-harness
    score_us: 1321.37
    interval: ±0.73%
    speedup: 0.945
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 51.23 µs ±0.12%, 41.9 TFLOP/s, 62.6% of light
      m=4096 n=4096 k=4096: 2357.6 µs ±0.07%, 58.3 TFLOP/s, 87.0% of light
      m=8192 n=8192 k=8192: 19101.3 µs ±1.98%, 57.6 TFLOP/s, 85.9% of light
  - rank: 3
    submission: int8_split
    author: kernel-harness
    score_us: 1427.5
    interval: ±1.56%
    speedup: 0.874
    marks: unstable, host time
    cases:
      m=1024 n=1024 k=1024: 96.83 µs ±0.17%, 22.2 TFLOP/s, 33.1% of light
      m=4096 n=4096 k=4096: 2074.2 µs ±0.20%, 66.3 TFLOP/s, 98.9% of light
      m=8192 n=8192 k=8192: 14483.3 µs ±4.38%, 75.9 TFLOP/s, 113.3% of light
  - rank: 4
    submission: triton_dot
    author: kernel-harness
    score_us: 1617.28
    interval: ±0.32%
    speedup: 0.772
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 56.35 µs ±0.17%, 38.1 TFLOP/s, 56.9% of light
      m=4096 n=4096 k=4096: 2858.2 µs ±0.07%, 48.1 TFLOP/s, 71.8% of light
      m=8192 n=8192 k=8192: 26263.0 µs ±0.74%, 41.9 TFLOP/s, 62.5% of light
  - rank: 5
    submission: cuda_tiled
    author: kernel-harness
    score_us: 5785.43
    interval: ±1.00%
    speedup: 0.216
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 259.55 µs ±0.10%, 8.3 TFLOP/s, 12.3% of light
      m=4096 n=4096 k=4096: 9443.6 µs ±0.15%, 14.6 TFLOP/s, 21.7% of light
      m=8192 n=8192 k=8192: 79003.7 µs ±2.80%, 13.9 TFLOP/s, 20.8% of light
  - rank: 6
    submission: cuda_naive
    author: kernel-harness
    score_us: 22613.0
    interval: ±0.10%
    speedup: 0.055
    marks: unstable
    cases:
      m=1024 n=1024 k=1024: 690.03 µs ±0.11%, 3.1 TFLOP/s, 4.6% of light
      m=4096 n=4096 k=4096: 44640.9 µs ±0.04%, 3.1 TFLOP/s, 4.6% of light
      m=8192 n=8192 k=8192: 375381.2 µs ±0.19%, 2.9 TFLOP/s, 4.4% of light
- task: grayscale
  device: NVIDIA H100 80GB HBM3
  task_version: 15fe1665be0e
  method: context-events/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: ptx_bulk_copy
    author: kernel-harness
    score_us: 341.0
    interval: ±0.10%
    speedup: 1.007
    cases:
      size=1024: 8.45 µs ±0.38%, 1986 GB/s, 59.2% of light, not ranked
      size=4096: 85.28 µs ±0.19%, 3148 GB/s, 93.9% of light
      size=16384: 1363.5 µs ±0.03%, 3150 GB/s, 94.0% of light
  - rank: 1
    submission: triton_block_pointers
    author: kernel-harness
    score_us: 341.66
    interval: ±0.09%
    speedup: 1.005
    cases:
      size=1024: 8.70 µs ±0.74%, 1928 GB/s, 57.5% of light, not ranked
      size=4096: 85.60 µs ±0.15%, 3136 GB/s, 93.5% of light
      size=16384: 1363.7 µs ±0.04%, 3150 GB/s, 94.0% of light
  - rank: 1
    submission: triton_contiguous
    author: kernel-harness
    score_us: 342.22
    interval: ±0.09%
    speedup: 1.003
    cases:
      size=1024: 8.42 µs ±0.38%, 1993 GB/s, 59.5% of light, not ranked
      size=4096: 85.54 µs ±0.15%, 3138 GB/s, 93.6% of light
      size=16384: 1369.2 µs ±0.03%, 3137 GB/s, 93.6% of light
  - rank: 4
    submission: ptx_vector
    author: kernel-harness
    score_us: 342.85
    interval: ±0.12%
    speedup: 1.001
    cases:
      size=1024: 8.54 µs ±0.37%, 1964 GB/s, 58.6% of light, not ranked
      size=4096: 85.86 µs ±0.22%, 3127 GB/s, 93.3% of light
      size=16384: 1369.1 µs ±0.02%, 3137 GB/s, 93.6% of light
  - rank: 4
    submission: cuda_float4
    author: kernel-harness
    score_us: 342.9
    interval: ±0.09%
    speedup: 1.001
    cases:
      size=1024: 8.45 µs ±0.38%, 1986 GB/s, 59.2% of light, not ranked
      size=4096: 85.87 µs ±0.13%, 3126 GB/s, 93.2% of light
      size=16384: 1369.2 µs ±0.05%, 3137 GB/s, 93.6% of light
  - rank: 4
    submission: torch_compile
    author: kernel-harness
    score_us: 343.24
    interval: ±0.10%
    speedup: 1.0
    cases:
      size=1024: 8.77 µs ±0.36%, 1913 GB/s, 57.1% of light, not ranked
      size=4096: 85.66 µs ±0.15%, 3134 GB/s, 93.5% of light
      size=16384: 1375.3 µs ±0.04%, 3123 GB/s, 93.2% of light
  - rank: 7
    submission: torch_eager
    author: kernel-harness
    score_us: 1528.6
    interval: ±0.05%
    speedup: 0.225
    cases:
      size=1024: 28.00 µs ±0.11%, 599 GB/s, 17.9% of light, not ranked
      size=4096: 385.34 µs ±0.07%, 697 GB/s, 20.8% of light
      size=16384: 6063.7 µs ±0.03%, 708 GB/s, 21.1% of light
- task: lane64
  device: NVIDIA H100 80GB HBM3
  task_version: bda2b0e74513
  method: context-events/1
  baseline: interpreter
  entries:
  - rank: 1
    submission: compiled
    author: kernel-harness
    score_us: 156.9
    interval: ±0.18%
    speedup: 14.545
    cases:
      program=euclid lanes=1048576: 452.77 µs ±0.33%, 1.0 T instructions/s
      program=lookups lanes=262144: 28.61 µs ±0.22%, 103.5 T instructions/s
      program=multiply_add lanes=131072: 415.57 µs ±0.07%, 94.6 G instructions/s
      program=reduction lanes=16384: 112.58 µs ±0.14%, 112.2 G instructions/s
  - rank: 2
    submission: ptx_carry
    author: kernel-harness
    score_us: 1123.35
    interval: ±0.23%
    speedup: 2.031
    cases:
      program=euclid lanes=1048576: 6126.2 µs ±0.60%, 75.8 G instructions/s
      program=lookups lanes=262144: 570.51 µs ±0.10%, 5.2 T instructions/s
      program=multiply_add lanes=131072: 1403.6 µs ±0.16%, 28.0 G instructions/s
      program=reduction lanes=16384: 324.61 µs ±0.07%, 38.9 G instructions/s
  - rank: 3
    submission: optimised
    author: kernel-harness
    score_us: 1275.7
    interval: ±0.19%
    speedup: 1.789
    cases:
      program=euclid lanes=1048576: 6235.7 µs ±0.47%, 74.6 G instructions/s
      program=lookups lanes=262144: 579.12 µs ±0.10%, 5.1 T instructions/s
      program=multiply_add lanes=131072: 2302.1 µs ±0.22%, 17.1 G instructions/s
      program=reduction lanes=16384: 318.58 µs ±0.08%, 39.7 G instructions/s
  - rank: 4
    submission: interpreter
    author: kernel-harness
    score_us: 2281.98
    interval: ±0.18%
    speedup: 1.0
    cases:
      program=euclid lanes=1048576: 5832.4 µs ±0.30%, 79.8 G instructions/s
      program=lookups lanes=262144: 6629.6 µs ±0.17%, 446.5 G instructions/s
      program=multiply_add lanes=131072: 2276.0 µs ±0.15%, 17.3 G instructions/s
      program=reduction lanes=16384: 308.13 µs ±0.09%, 41.0 G instructions/s
  - rank: 5
    submission: lowest_pc
    author: kernel-harness
    score_us: 3316.36
    interval: ±0.42%
    speedup: 0.688
    cases:
      program=euclid lanes=1048576: 17961.8 µs ±1.27%, 25.9 G instructions/s
      program=lookups lanes=262144: 7938.2 µs ±0.05%, 372.9 G instructions/s
      program=multiply_add lanes=131072: 2314.7 µs ±0.27%, 17.0 G instructions/s
      program=reduction lanes=16384: 366.51 µs ±0.09%, 34.5 G instructions/s
- task: row_scan
  device: NVIDIA H100 80GB HBM3
  task_version: ca39e899d1d4
  method: context-events/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: ptx_look_back
    author: kernel-harness
    score_us: 411.78
    interval: ±0.14%
    speedup: 2.607
    cases:
      h=4096 w=4096: 100.74 µs ±0.16%, 2998 GB/s, 89.4% of light
      h=16384 w=16384: 1674.3 µs ±0.13%, 2886 GB/s, 86.1% of light
      h=64 w=1048576: 414.00 µs ±0.17%, 2918 GB/s, 87.0% of light
  - rank: 2
    submission: triton_rows
    author: kernel-harness
    score_us: 683.56
    interval: ±0.11%
    speedup: 1.571
    cases:
      h=4096 w=4096: 113.98 µs ±0.14%, 2649 GB/s, 79.0% of light
      h=16384 w=16384: 1744.4 µs ±0.04%, 2770 GB/s, 82.6% of light
      h=64 w=1048576: 1606.4 µs ±0.15%, 752 GB/s, 22.4% of light
  - rank: 3
    submission: torch_compile
    author: kernel-harness
    score_us: 1073.63
    interval: ±0.08%
    speedup: 1.0
    marks: unaudited
    cases:
      h=4096 w=4096: 163.52 µs ±0.18%, 1847 GB/s, 55.1% of light
      h=16384 w=16384: 3041.1 µs ±0.03%, 1589 GB/s, 47.4% of light
      h=64 w=1048576: 2488.6 µs ±0.06%, 485 GB/s, 14.5% of light
  - rank: 4
    submission: cuda_three_pass
    author: kernel-harness
    score_us: 1276.55
    interval: ±0.08%
    speedup: 0.841
    cases:
      h=4096 w=4096: 330.67 µs ±0.15%, 913 GB/s, 27.2% of light
      h=16384 w=16384: 4980.4 µs ±0.03%, 970 GB/s, 28.9% of light
      h=64 w=1048576: 1263.1 µs ±0.05%, 956 GB/s, 28.5% of light
- task: sum_i64
  device: NVIDIA H100 80GB HBM3
  task_version: 0cd784807550
  method: context-events/1
  baseline: torch_sum
  entries:
  - rank: 1
    submission: ptx_one_pass
    author: kernel-harness
    score_us: 176.82
    interval: ±0.37%
    speedup: 1.078
    cases:
      n=1048576: 7.17 µs ±0.45%, 1170 GB/s, 34.9% of light, not ranked
      n=16777216: 46.27 µs ±0.69%, 2901 GB/s, 86.5% of light
      n=268435456: 675.68 µs ±0.05%, 3178 GB/s, 94.8% of light
  - rank: 2
    submission: triton_atomic
    author: kernel-harness
    score_us: 182.71
    interval: ±0.15%
    speedup: 1.043
    cases:
      n=1048576: 9.09 µs ±0.35%, 923 GB/s, 27.5% of light, not ranked
      n=16777216: 49.15 µs ±0.20%, 2731 GB/s, 81.5% of light
      n=268435456: 679.20 µs ±0.10%, 3162 GB/s, 94.3% of light
  - rank: 3
    submission: cuda_cooperative
    author: kernel-harness
    score_us: 188.17
    interval: ±0.14%
    speedup: 1.013
    cases:
      n=1048576: 9.92 µs ±0.32%, 846 GB/s, 25.2% of light, not ranked
      n=16777216: 50.66 µs ±0.19%, 2650 GB/s, 79.0% of light
      n=268435456: 699.01 µs ±0.09%, 3072 GB/s, 91.6% of light
  - rank: 3
    submission: cub_reduce
    author: kernel-harness
    score_us: 188.97
    interval: ±0.22%
    speedup: 1.009
    cases:
      n=1048576: 9.70 µs ±0.33%, 865 GB/s, 25.8% of light, not ranked
      n=16777216: 51.26 µs ±0.31%, 2618 GB/s, 78.1% of light
      n=268435456: 696.56 µs ±0.13%, 3083 GB/s, 92.0% of light
  - rank: 5
    submission: torch_sum
    author: kernel-harness
    score_us: 190.63
    interval: ±0.10%
    speedup: 1.0
    cases:
      n=1048576: 11.46 µs ±0.28%, 732 GB/s, 21.8% of light, not ranked
      n=16777216: 52.67 µs ±0.12%, 2548 GB/s, 76.0% of light
      n=268435456: 689.94 µs ±0.09%, 3113 GB/s, 92.8% of light
