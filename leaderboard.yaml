# Derived from results/ by `harness eval` and `harness board`. Edits here are overwritten.
format: 1
boards:
- task: add_rmsnorm
  device: NVIDIA H200
  task_version: a7a533efe6f5
  method: device-time/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: triton_tuned
    author: kernel-harness
    score_us: 5.79
    interval: ±2.25%
    speedup: 1.202
    cases:
      rows=1 width=4096: 1.70 µs ±6.73%, 12.0 GFLOP/s, 0.5% of peak
      rows=64 width=4096: 1.89 µs ±1.45%, 692.6 GFLOP/s, 23.1% of peak
      rows=8192 width=4096: 60.32 µs ±0.74%, 2.8 TFLOP/s, 92.4% of peak
  - rank: 2
    submission: cuda_one_trip
    author: kernel-harness
    score_us: 6.18
    interval: ±1.76%
    speedup: 1.126
    cases:
      rows=1 width=4096: 1.93 µs ±5.03%, 10.6 GFLOP/s, 0.4% of peak
      rows=64 width=4096: 2.03 µs ±1.80%, 645.2 GFLOP/s, 21.5% of peak
      rows=8192 width=4096: 60.34 µs ±0.51%, 2.8 TFLOP/s, 92.4% of peak
  - rank: 3
    submission: torch_compile
    author: kernel-harness
    score_us: 6.96
    interval: ±0.76%
    speedup: 1.0
    cases:
      rows=1 width=4096: 2.46 µs ±1.24%, 8.3 GFLOP/s, 0.3% of peak
      rows=64 width=4096: 2.27 µs ±1.80%, 576.9 GFLOP/s, 19.2% of peak
      rows=8192 width=4096: 60.40 µs ±0.70%, 2.8 TFLOP/s, 92.3% of peak
  - rank: 3
    submission: triton_plain
    author: kernel-harness
    score_us: 7.07
    interval: ±0.86%
    speedup: 0.985
    cases:
      rows=1 width=4096: 2.30 µs ±2.04%, 8.9 GFLOP/s, 0.4% of peak
      rows=64 width=4096: 2.41 µs ±1.45%, 544.3 GFLOP/s, 18.2% of peak
      rows=8192 width=4096: 63.84 µs ±0.70%, 2.6 TFLOP/s, 87.3% of peak
- task: attention
  device: NVIDIA H200
  task_version: 476706000f74
  method: device-time/1
  baseline: cudnn
  entries:
  - rank: 1
    submission: ptx_wgmma
    author: kernel-harness
    score_us: 232.25
    interval: ±0.22%
    speedup: 1.203
    cases:
      batch=4 heads=32 length=1024: 71.34 µs ±0.42%, 482.1 TFLOP/s, 48.7% of peak
      batch=1 heads=32 length=8192: 756.06 µs ±0.15%, 727.2 TFLOP/s, 73.5% of peak
  - rank: 2
    submission: cudnn
    author: kernel-harness
    score_us: 279.45
    interval: ±0.21%
    speedup: 1.0
    cases:
      batch=4 heads=32 length=1024: 88.05 µs ±0.37%, 390.6 TFLOP/s, 39.5% of peak
      batch=1 heads=32 length=8192: 886.96 µs ±0.20%, 619.9 TFLOP/s, 62.6% of peak
  - rank: 3
    submission: triton_tuned
    author: kernel-harness
    score_us: 323.47
    interval: ±0.14%
    speedup: 0.864
    cases:
      batch=4 heads=32 length=1024: 94.67 µs ±0.19%, 363.3 TFLOP/s, 36.7% of peak
      batch=1 heads=32 length=8192: 1105.2 µs ±0.26%, 497.5 TFLOP/s, 50.3% of peak
  - rank: 4
    submission: triton_plain
    author: kernel-harness
    score_us: 608.52
    interval: ±0.12%
    speedup: 0.459
    cases:
      batch=4 heads=32 length=1024: 178.75 µs ±0.16%, 192.4 TFLOP/s, 19.4% of peak
      batch=1 heads=32 length=8192: 2071.6 µs ±0.22%, 265.4 TFLOP/s, 26.8% of peak
- task: dgemm
  device: NVIDIA H200
  task_version: d61da372e789
  method: device-time/1
  baseline: cublas
  entries:
  - rank: 1
    submission: by_size
    author: kernel-harness
    score_us: 1002.58
    interval: ±0.66%
    speedup: 1.195
    cases:
      m=1024 n=1024 k=1024: 44.15 µs ±1.87%, 48.6 TFLOP/s, 72.6% of peak
      m=4096 n=4096 k=4096: 1870.7 µs ±0.18%, 73.5 TFLOP/s, 109.7% of peak
      m=8192 n=8192 k=8192: 12201.4 µs ±0.81%, 90.1 TFLOP/s, 134.5% of peak
  - rank: 2
    submission: cublas
    author: kernel-harness
    score_us: 1197.8
    interval: ±0.35%
    speedup: 1.0
    cases:
      m=1024 n=1024 k=1024: 42.95 µs ±1.04%, 50.0 TFLOP/s, 74.6% of peak
      m=4096 n=4096 k=4096: 2264.4 µs ±0.13%, 60.7 TFLOP/s, 90.6% of peak
      m=8192 n=8192 k=8192: 17671.7 µs ±0.10%, 62.2 TFLOP/s, 92.9% of peak
  - rank: 3
    submission: ptx_tensor_cores
    author: kernel-harness
    score_us: 1218.05
    interval: ±0.91%
    speedup: 0.983
    cases:
      m=1024 n=1024 k=1024: 44.68 µs ±2.70%, 48.1 TFLOP/s, 71.7% of peak
      m=4096 n=4096 k=4096: 2268.3 µs ±0.22%, 60.6 TFLOP/s, 90.4% of peak
      m=8192 n=8192 k=8192: 17831.0 µs ±0.73%, 61.7 TFLOP/s, 92.0% of peak
  - rank: 4
    submission: int8_split
    author: kernel-harness
    score_us: 1298.77
    interval: ±0.38%
    speedup: 0.922
    cases:
      m=1024 n=1024 k=1024: 95.28 µs ±0.22%, 22.5 TFLOP/s, 33.6% of peak
      m=4096 n=4096 k=4096: 1879.4 µs ±0.37%, 73.1 TFLOP/s, 109.1% of peak
      m=8192 n=8192 k=8192: 12234.8 µs ±1.11%, 89.9 TFLOP/s, 134.1% of peak
  - rank: 5
    submission: triton_dot
    author: kernel-harness
    score_us: 1518.12
    interval: ±0.23%
    speedup: 0.789
    cases:
      m=1024 n=1024 k=1024: 53.52 µs ±0.32%, 40.1 TFLOP/s, 59.9% of peak
      m=4096 n=4096 k=4096: 2818.3 µs ±0.43%, 48.8 TFLOP/s, 72.8% of peak
      m=8192 n=8192 k=8192: 23194.7 µs ±0.43%, 47.4 TFLOP/s, 70.8% of peak
  - rank: 6
    submission: cuda_tiled
    author: kernel-harness
    score_us: 5718.2
    interval: ±0.47%
    speedup: 0.209
    cases:
      m=1024 n=1024 k=1024: 256.82 µs ±0.09%, 8.4 TFLOP/s, 12.5% of peak
      m=4096 n=4096 k=4096: 9658.6 µs ±1.41%, 14.2 TFLOP/s, 21.2% of peak
      m=8192 n=8192 k=8192: 75376.2 µs ±0.20%, 14.6 TFLOP/s, 21.8% of peak
  - rank: 7
    submission: cuda_naive
    author: kernel-harness
    score_us: 22121.99
    interval: ±0.09%
    speedup: 0.054
    cases:
      m=1024 n=1024 k=1024: 690.58 µs ±0.26%, 3.1 TFLOP/s, 4.6% of peak
      m=4096 n=4096 k=4096: 43724.0 µs ±0.10%, 3.1 TFLOP/s, 4.7% of peak
      m=8192 n=8192 k=8192: 358543.6 µs ±0.02%, 3.1 TFLOP/s, 4.6% of peak
- task: grayscale
  device: NVIDIA H200
  task_version: 9e44eadf60d4
  method: device-time/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: triton_contiguous
    author: kernel-harness
    score_us: 66.12
    interval: ±0.41%
    speedup: 1.001
    cases:
      size=1024: 5.10 µs ±0.57%, 3287 GB/s, 68.3% of peak
      size=4096: 59.06 µs ±1.10%, 4545 GB/s, 94.4% of peak
      size=16384: 958.82 µs ±0.15%, 4479 GB/s, 93.0% of peak
  - rank: 1
    submission: torch_compile
    author: kernel-harness
    score_us: 66.18
    interval: ±0.45%
    speedup: 1.0
    cases:
      size=1024: 5.02 µs ±1.15%, 3339 GB/s, 69.4% of peak
      size=4096: 59.90 µs ±1.19%, 4481 GB/s, 93.1% of peak
      size=16384: 963.09 µs ±0.13%, 4460 GB/s, 92.6% of peak
  - rank: 1
    submission: cuda_float4
    author: kernel-harness
    score_us: 66.28
    interval: ±0.46%
    speedup: 0.998
    cases:
      size=1024: 5.14 µs ±0.79%, 3267 GB/s, 67.9% of peak
      size=4096: 59.14 µs ±1.12%, 4539 GB/s, 94.3% of peak
      size=16384: 958.88 µs ±0.13%, 4479 GB/s, 93.0% of peak
  - rank: 1
    submission: ptx_bulk_copy
    author: kernel-harness
    score_us: 66.32
    interval: ±0.43%
    speedup: 0.998
    cases:
      size=1024: 5.14 µs ±0.78%, 3266 GB/s, 67.8% of peak
      size=4096: 59.20 µs ±1.03%, 4534 GB/s, 94.2% of peak
      size=16384: 959.40 µs ±0.18%, 4477 GB/s, 93.0% of peak
  - rank: 1
    submission: ptx_vector
    author: kernel-harness
    score_us: 66.43
    interval: ±0.29%
    speedup: 0.996
    cases:
      size=1024: 5.12 µs ±0.55%, 3277 GB/s, 68.1% of peak
      size=4096: 59.71 µs ±0.74%, 4496 GB/s, 93.4% of peak
      size=16384: 958.81 µs ±0.11%, 4479 GB/s, 93.0% of peak
  - rank: 6
    submission: triton_block_pointers
    author: kernel-harness
    score_us: 68.33
    interval: ±0.49%
    speedup: 0.969
    cases:
      size=1024: 5.52 µs ±1.46%, 3040 GB/s, 63.1% of peak
      size=4096: 60.14 µs ±0.27%, 4464 GB/s, 92.7% of peak
      size=16384: 961.15 µs ±0.18%, 4469 GB/s, 92.8% of peak
  - rank: 7
    submission: torch_eager
    author: kernel-harness
    score_us: 378.82
    interval: ±0.11%
    speedup: 0.175
    cases:
      size=1024: 26.58 µs ±0.29%, 631 GB/s, 13.1% of peak
      size=4096: 361.25 µs ±0.20%, 743 GB/s, 15.4% of peak
      size=16384: 5662.6 µs ±0.04%, 758 GB/s, 15.8% of peak
- task: lane64
  device: NVIDIA H200
  task_version: bda2b0e74513
  method: device-time/1
  baseline: interpreter
  entries:
  - rank: 1
    submission: compiled
    author: kernel-harness
    score_us: 124.38
    interval: ±0.22%
    speedup: 17.99
    cases:
      program=euclid lanes=1048576: 449.73 µs ±0.82%, 1.0 T instructions/s
      program=lookups lanes=262144: 25.99 µs ±0.25%, 113.9 T instructions/s
      program=multiply_add lanes=131072: 288.50 µs ±0.33%, 136.3 G instructions/s
      program=reduction lanes=16384: 70.98 µs ±0.21%, 178.0 G instructions/s
  - rank: 2
    submission: ptx_carry
    author: kernel-harness
    score_us: 1054.28
    interval: ±0.17%
    speedup: 2.122
    cases:
      program=euclid lanes=1048576: 6149.6 µs ±0.62%, 75.6 G instructions/s
      program=lookups lanes=262144: 554.45 µs ±0.24%, 5.3 T instructions/s
      program=multiply_add lanes=131072: 1191.2 µs ±0.18%, 33.0 G instructions/s
      program=reduction lanes=16384: 304.18 µs ±0.21%, 41.5 G instructions/s
  - rank: 3
    submission: optimised
    author: kernel-harness
    score_us: 1241.89
    interval: ±0.19%
    speedup: 1.802
    cases:
      program=euclid lanes=1048576: 6232.8 µs ±0.48%, 74.6 G instructions/s
      program=lookups lanes=262144: 562.66 µs ±0.41%, 5.3 T instructions/s
      program=multiply_add lanes=131072: 2184.5 µs ±0.51%, 18.0 G instructions/s
      program=reduction lanes=16384: 310.50 µs ±0.20%, 40.7 G instructions/s
  - rank: 4
    submission: interpreter
    author: kernel-harness
    score_us: 2237.6
    interval: ±0.38%
    speedup: 1.0
    cases:
      program=euclid lanes=1048576: 5840.9 µs ±1.41%, 79.6 G instructions/s
      program=lookups lanes=262144: 6618.5 µs ±0.26%, 447.3 G instructions/s
      program=multiply_add lanes=131072: 2178.8 µs ±0.54%, 18.0 G instructions/s
      program=reduction lanes=16384: 297.63 µs ±0.10%, 42.4 G instructions/s
  - rank: 5
    submission: lowest_pc
    author: kernel-harness
    score_us: 3260.87
    interval: ±0.68%
    speedup: 0.686
    cases:
      program=euclid lanes=1048576: 17934.2 µs ±2.66%, 25.9 G instructions/s
      program=lookups lanes=262144: 7907.3 µs ±0.29%, 374.4 G instructions/s
      program=multiply_add lanes=131072: 2215.2 µs ±0.43%, 17.8 G instructions/s
      program=reduction lanes=16384: 359.92 µs ±0.24%, 35.1 G instructions/s
- task: linear
  device: NVIDIA H200
  task_version: 81604c738122
  method: device-time/1
  baseline: cublaslt
  entries:
  - rank: 1
    submission: ptx_wgmma
    author: kernel-harness
    score_us: 30.8
    interval: ±0.35%
    speedup: 1.142
    cases:
      m=16 n=4096 k=4096: 10.56 µs ±0.91%, 50.8 TFLOP/s, 66.5% of peak
      m=256 n=4096 k=4096: 15.40 µs ±0.78%, 557.9 TFLOP/s, 56.4% of peak
      m=4096 n=4096 k=4096: 179.76 µs ±0.33%, 764.6 TFLOP/s, 77.3% of peak
  - rank: 2
    submission: triton_tuned
    author: kernel-harness
    score_us: 32.42
    interval: ±0.34%
    speedup: 1.085
    cases:
      m=16 n=4096 k=4096: 11.05 µs ±0.69%, 48.6 TFLOP/s, 63.6% of peak
      m=256 n=4096 k=4096: 17.07 µs ±0.81%, 503.3 TFLOP/s, 50.9% of peak
      m=4096 n=4096 k=4096: 180.69 µs ±0.24%, 760.6 TFLOP/s, 76.9% of peak
  - rank: 3
    submission: cublaslt
    author: kernel-harness
    score_us: 35.19
    interval: ±0.30%
    speedup: 1.0
    cases:
      m=16 n=4096 k=4096: 13.26 µs ±0.60%, 40.5 TFLOP/s, 53.0% of peak
      m=256 n=4096 k=4096: 17.91 µs ±0.64%, 479.6 TFLOP/s, 48.5% of peak
      m=4096 n=4096 k=4096: 183.39 µs ±0.29%, 749.4 TFLOP/s, 75.7% of peak
  - rank: 4
    submission: triton_plain
    author: kernel-harness
    score_us: 68.92
    interval: ±0.15%
    speedup: 0.511
    cases:
      m=16 n=4096 k=4096: 37.68 µs ±0.29%, 14.2 TFLOP/s, 18.6% of peak
      m=256 n=4096 k=4096: 37.21 µs ±0.27%, 230.9 TFLOP/s, 23.3% of peak
      m=4096 n=4096 k=4096: 233.47 µs ±0.29%, 588.7 TFLOP/s, 59.5% of peak
- task: row_scan
  device: NVIDIA H200
  task_version: ca39e899d1d4
  method: device-time/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: ptx_look_back
    author: kernel-harness
    score_us: 308.85
    interval: ±0.15%
    speedup: 3.319
    cases:
      h=4096 w=4096: 74.62 µs ±0.29%, 4047 GB/s, 84.1% of peak
      h=16384 w=16384: 1250.4 µs ±0.19%, 3864 GB/s, 80.3% of peak
      h=64 w=1048576: 315.74 µs ±0.32%, 3826 GB/s, 79.5% of peak
  - rank: 2
    submission: ptx_timed_reads
    author: kernel-harness
    score_us: 331.41
    interval: ±0.20%
    speedup: 3.093
    cases:
      h=4096 w=4096: 73.62 µs ±0.47%, 4102 GB/s, 85.2% of peak
      h=16384 w=16384: 1169.7 µs ±0.30%, 4131 GB/s, 85.8% of peak
      h=64 w=1048576: 422.66 µs ±0.30%, 2858 GB/s, 59.4% of peak
  - rank: 3
    submission: triton_rows
    author: kernel-harness
    score_us: 618.87
    interval: ±0.13%
    speedup: 1.656
    cases:
      h=4096 w=4096: 99.54 µs ±0.27%, 3034 GB/s, 63.0% of peak
      h=16384 w=16384: 1480.3 µs ±0.23%, 3264 GB/s, 67.8% of peak
      h=64 w=1048576: 1608.7 µs ±0.23%, 751 GB/s, 15.6% of peak
  - rank: 4
    submission: torch_compile
    author: kernel-harness
    score_us: 1025.0
    interval: ±0.13%
    speedup: 1.0
    cases:
      h=4096 w=4096: 149.80 µs ±0.38%, 2016 GB/s, 41.9% of peak
      h=16384 w=16384: 2992.4 µs ±0.07%, 1615 GB/s, 33.5% of peak
      h=64 w=1048576: 2402.4 µs ±0.15%, 503 GB/s, 10.4% of peak
  - rank: 5
    submission: cuda_three_pass
    author: kernel-harness
    score_us: 1081.1
    interval: ±0.10%
    speedup: 0.948
    cases:
      h=4096 w=4096: 285.28 µs ±0.19%, 1059 GB/s, 22.0% of peak
      h=16384 w=16384: 4185.8 µs ±0.04%, 1154 GB/s, 24.0% of peak
      h=64 w=1048576: 1058.2 µs ±0.24%, 1142 GB/s, 23.7% of peak
- task: sum_i64
  device: NVIDIA H200
  task_version: 7039db56464f
  method: device-time/1
  baseline: torch_sum
  entries:
  - rank: 1
    submission: ptx_one_pass
    author: kernel-harness
    score_us: 38.87
    interval: ±0.38%
    speedup: 1.432
    cases:
      n=1048576: 4.04 µs ±1.09%, 2076 GB/s, 43.1% of peak
      n=16777216: 31.16 µs ±0.25%, 4308 GB/s, 89.5% of peak
      n=268435456: 466.50 µs ±0.26%, 4603 GB/s, 95.6% of peak
  - rank: 2
    submission: triton_atomic
    author: kernel-harness
    score_us: 44.97
    interval: ±1.57%
    speedup: 1.237
    cases:
      n=1048576: 5.80 µs ±4.57%, 1447 GB/s, 30.1% of peak
      n=16777216: 33.56 µs ±1.27%, 3999 GB/s, 83.1% of peak
      n=268435456: 467.51 µs ±0.17%, 4593 GB/s, 95.4% of peak
  - rank: 3
    submission: cub_reduce
    author: kernel-harness
    score_us: 47.29
    interval: ±0.25%
    speedup: 1.177
    cases:
      n=1048576: 6.28 µs ±0.57%, 1336 GB/s, 27.7% of peak
      n=16777216: 35.42 µs ±0.44%, 3789 GB/s, 78.7% of peak
      n=268435456: 475.50 µs ±0.14%, 4516 GB/s, 93.8% of peak
  - rank: 4
    submission: cuda_cooperative
    author: kernel-harness
    score_us: 48.97
    interval: ±0.28%
    speedup: 1.136
    cases:
      n=1048576: 7.03 µs ±0.80%, 1193 GB/s, 24.8% of peak
      n=16777216: 35.00 µs ±0.32%, 3835 GB/s, 79.6% of peak
      n=268435456: 477.15 µs ±0.34%, 4501 GB/s, 93.5% of peak
  - rank: 5
    submission: torch_sum
    author: kernel-harness
    score_us: 55.64
    interval: ±0.25%
    speedup: 1.0
    cases:
      n=1048576: 9.36 µs ±0.61%, 896 GB/s, 18.6% of peak
      n=16777216: 37.89 µs ±0.36%, 3543 GB/s, 73.6% of peak
      n=268435456: 485.69 µs ±0.22%, 4421 GB/s, 91.8% of peak
