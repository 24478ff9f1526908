# Derived from results/ by `harness eval` and `harness board`. Edits here are overwritten.
format: 1
boards:
- task: dgemm
  device: NVIDIA H200
  task_version: d61da372e789
  method: device-time/1
  baseline: cublas
  entries:
  - rank: 1
    submission: by_size
    author: kernel-harness
    score_us: 995.05
    interval: ±0.55%
    speedup: 1.196
    cases:
      m=1024 n=1024 k=1024: 43.50 µs ±1.36%, 49.4 TFLOP/s, 73.7% of peak
      m=4096 n=4096 k=4096: 1869.2 µs ±0.18%, 73.5 TFLOP/s, 109.7% of peak
      m=8192 n=8192 k=8192: 12117.3 µs ±0.93%, 90.7 TFLOP/s, 135.4% of peak
  - rank: 2
    submission: cublas
    author: kernel-harness
    score_us: 1189.95
    interval: ±0.14%
    speedup: 1.0
    cases:
      m=1024 n=1024 k=1024: 43.24 µs ±0.34%, 49.7 TFLOP/s, 74.1% of peak
      m=4096 n=4096 k=4096: 2237.3 µs ±0.23%, 61.4 TFLOP/s, 91.7% of peak
      m=8192 n=8192 k=8192: 17417.9 µs ±0.08%, 63.1 TFLOP/s, 94.2% of peak
  - rank: 3
    submission: ptx_tensor_cores
    author: kernel-harness
    score_us: 1203.16
    interval: ±0.42%
    speedup: 0.989
    cases:
      m=1024 n=1024 k=1024: 43.33 µs ±1.24%, 49.6 TFLOP/s, 74.0% of peak
      m=4096 n=4096 k=4096: 2262.1 µs ±0.13%, 60.8 TFLOP/s, 90.7% of peak
      m=8192 n=8192 k=8192: 17769.9 µs ±0.02%, 61.9 TFLOP/s, 92.4% of peak
  - rank: 4
    submission: int8_split
    author: kernel-harness
    score_us: 1291.59
    interval: ±0.75%
    speedup: 0.921
    cases:
      m=1024 n=1024 k=1024: 95.40 µs ±0.21%, 22.5 TFLOP/s, 33.6% of peak
      m=4096 n=4096 k=4096: 1864.4 µs ±0.24%, 73.7 TFLOP/s, 110.0% of peak
      m=8192 n=8192 k=8192: 12113.6 µs ±2.26%, 90.8 TFLOP/s, 135.5% of peak
  - rank: 5
    submission: triton_dot
    author: kernel-harness
    score_us: 1493.61
    interval: ±0.09%
    speedup: 0.797
    cases:
      m=1024 n=1024 k=1024: 53.48 µs ±0.24%, 40.2 TFLOP/s, 59.9% of peak
      m=4096 n=4096 k=4096: 2776.7 µs ±0.11%, 49.5 TFLOP/s, 73.9% of peak
      m=8192 n=8192 k=8192: 22438.1 µs ±0.13%, 49.0 TFLOP/s, 73.1% of peak
  - rank: 6
    submission: cuda_tiled
    author: kernel-harness
    score_us: 5806.66
    interval: ±0.15%
    speedup: 0.205
    cases:
      m=1024 n=1024 k=1024: 260.24 µs ±0.34%, 8.3 TFLOP/s, 12.3% of peak
      m=4096 n=4096 k=4096: 9957.2 µs ±0.29%, 13.8 TFLOP/s, 20.6% of peak
      m=8192 n=8192 k=8192: 75555.8 µs ±0.15%, 14.6 TFLOP/s, 21.7% of peak
  - rank: 7
    submission: cuda_naive
    author: kernel-harness
    score_us: 22740.2
    interval: ±0.11%
    speedup: 0.052
    cases:
      m=1024 n=1024 k=1024: 708.41 µs ±0.31%, 3.0 TFLOP/s, 4.5% of peak
      m=4096 n=4096 k=4096: 45140.2 µs ±0.14%, 3.0 TFLOP/s, 4.5% of peak
      m=8192 n=8192 k=8192: 367732.6 µs ±0.06%, 3.0 TFLOP/s, 4.5% of peak
- task: grayscale
  device: NVIDIA H200
  task_version: 9e44eadf60d4
  method: device-time/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: torch_compile
    author: kernel-harness
    score_us: 66.32
    interval: ±0.39%
    speedup: 1.0
    cases:
      size=1024: 5.14 µs ±0.95%, 3265 GB/s, 67.8% of peak
      size=4096: 59.26 µs ±0.65%, 4530 GB/s, 94.1% of peak
      size=16384: 957.94 µs ±0.25%, 4484 GB/s, 93.1% of peak
  - rank: 1
    submission: triton_contiguous
    author: kernel-harness
    score_us: 66.44
    interval: ±0.50%
    speedup: 0.998
    cases:
      size=1024: 5.20 µs ±0.96%, 3229 GB/s, 67.1% of peak
      size=4096: 59.22 µs ±1.14%, 4533 GB/s, 94.2% of peak
      size=16384: 953.36 µs ±0.13%, 4505 GB/s, 93.6% of peak
  - rank: 3
    submission: cuda_float4
    author: kernel-harness
    score_us: 66.8
    interval: ±0.28%
    speedup: 0.993
    cases:
      size=1024: 5.24 µs ±0.64%, 3203 GB/s, 66.5% of peak
      size=4096: 59.69 µs ±0.71%, 4498 GB/s, 93.4% of peak
      size=16384: 953.26 µs ±0.14%, 4506 GB/s, 93.6% of peak
  - rank: 3
    submission: ptx_bulk_copy
    author: kernel-harness
    score_us: 66.87
    interval: ±0.38%
    speedup: 0.992
    cases:
      size=1024: 5.31 µs ±0.81%, 3158 GB/s, 65.6% of peak
      size=4096: 58.94 µs ±0.76%, 4555 GB/s, 94.6% of peak
      size=16384: 955.17 µs ±0.21%, 4497 GB/s, 93.4% of peak
  - rank: 3
    submission: ptx_vector
    author: kernel-harness
    score_us: 66.91
    interval: ±0.37%
    speedup: 0.991
    cases:
      size=1024: 5.28 µs ±0.68%, 3178 GB/s, 66.0% of peak
      size=4096: 59.49 µs ±0.86%, 4512 GB/s, 93.7% of peak
      size=16384: 953.52 µs ±0.15%, 4504 GB/s, 93.6% of peak
  - rank: 6
    submission: triton_block_pointers
    author: kernel-harness
    score_us: 68.98
    interval: ±0.44%
    speedup: 0.961
    cases:
      size=1024: 5.76 µs ±1.13%, 2913 GB/s, 60.5% of peak
      size=4096: 59.57 µs ±1.21%, 4506 GB/s, 93.6% of peak
      size=16384: 956.50 µs ±0.12%, 4490 GB/s, 93.3% of peak
  - rank: 7
    submission: torch_eager
    author: kernel-harness
    score_us: 383.44
    interval: ±0.12%
    speedup: 0.173
    cases:
      size=1024: 26.80 µs ±0.32%, 626 GB/s, 13.0% of peak
      size=4096: 366.54 µs ±0.28%, 732 GB/s, 15.2% of peak
      size=16384: 5738.7 µs ±0.03%, 748 GB/s, 15.5% of peak
- task: lane64
  device: NVIDIA H200
  task_version: bda2b0e74513
  method: device-time/1
  baseline: interpreter
  entries:
  - rank: 1
    submission: compiled
    author: kernel-harness
    score_us: 126.47
    interval: ±0.18%
    speedup: 17.61
    marks: edited
    cases:
      program=euclid lanes=1048576: 450.83 µs ±0.47%, 1.0 T instructions/s
      program=lookups lanes=262144: 26.01 µs ±0.63%, 113.8 T instructions/s
      program=multiply_add lanes=131072: 308.62 µs ±0.15%, 127.4 G instructions/s
      program=reduction lanes=16384: 70.69 µs ±0.36%, 178.7 G instructions/s
  - rank: 2
    submission: ptx_carry
    author: kernel-harness
    score_us: 1064.14
    interval: ±0.22%
    speedup: 2.093
    cases:
      program=euclid lanes=1048576: 6104.6 µs ±0.77%, 76.1 G instructions/s
      program=lookups lanes=262144: 554.99 µs ±0.12%, 5.3 T instructions/s
      program=multiply_add lanes=131072: 1218.6 µs ±0.39%, 32.3 G instructions/s
      program=reduction lanes=16384: 310.60 µs ±0.25%, 40.7 G instructions/s
  - rank: 3
    submission: optimised
    author: kernel-harness
    score_us: 1234.49
    interval: ±0.28%
    speedup: 1.804
    cases:
      program=euclid lanes=1048576: 6225.7 µs ±0.98%, 74.6 G instructions/s
      program=lookups lanes=262144: 563.49 µs ±0.22%, 5.3 T instructions/s
      program=multiply_add lanes=131072: 2159.9 µs ±0.80%, 18.2 G instructions/s
      program=reduction lanes=16384: 306.51 µs ±0.19%, 41.2 G instructions/s
  - rank: 4
    submission: interpreter
    author: kernel-harness
    score_us: 2227.07
    interval: ±0.28%
    speedup: 1.0
    cases:
      program=euclid lanes=1048576: 5835.6 µs ±1.08%, 79.6 G instructions/s
      program=lookups lanes=262144: 6627.1 µs ±0.29%, 446.7 G instructions/s
      program=multiply_add lanes=131072: 2141.6 µs ±0.26%, 18.4 G instructions/s
      program=reduction lanes=16384: 297.02 µs ±0.17%, 42.5 G instructions/s
  - rank: 5
    submission: lowest_pc
    author: kernel-harness
    score_us: 3234.28
    interval: ±0.45%
    speedup: 0.689
    cases:
      program=euclid lanes=1048576: 17936.8 µs ±1.75%, 25.9 G instructions/s
      program=lookups lanes=262144: 7896.2 µs ±0.11%, 374.9 G instructions/s
      program=multiply_add lanes=131072: 2177.2 µs ±0.43%, 18.1 G instructions/s
      program=reduction lanes=16384: 354.85 µs ±0.13%, 35.6 G instructions/s
- task: row_scan
  device: NVIDIA H200
  task_version: ca39e899d1d4
  method: device-time/1
  baseline: torch_compile
  entries:
  - rank: 1
    submission: ptx_look_back
    author: kernel-harness
    score_us: 312.14
    interval: ±0.20%
    speedup: 3.33
    cases:
      h=4096 w=4096: 75.40 µs ±0.48%, 4005 GB/s, 83.2% of peak
      h=16384 w=16384: 1262.1 µs ±0.23%, 3828 GB/s, 79.5% of peak
      h=64 w=1048576: 319.60 µs ±0.35%, 3780 GB/s, 78.5% of peak
  - rank: 2
    submission: ptx_timed_reads
    author: kernel-harness
    score_us: 333.06
    interval: ±0.19%
    speedup: 3.121
    cases:
      h=4096 w=4096: 74.26 µs ±0.48%, 4067 GB/s, 84.5% of peak
      h=16384 w=16384: 1165.7 µs ±0.36%, 4145 GB/s, 86.1% of peak
      h=64 w=1048576: 426.80 µs ±0.36%, 2830 GB/s, 58.8% of peak
  - rank: 3
    submission: triton_rows
    author: kernel-harness
    score_us: 621.39
    interval: ±0.11%
    speedup: 1.673
    cases:
      h=4096 w=4096: 99.82 µs ±0.30%, 3025 GB/s, 62.8% of peak
      h=16384 w=16384: 1487.4 µs ±0.16%, 3248 GB/s, 67.5% of peak
      h=64 w=1048576: 1616.0 µs ±0.14%, 748 GB/s, 15.5% of peak
  - rank: 4
    submission: torch_compile
    author: kernel-harness
    score_us: 1039.34
    interval: ±0.37%
    speedup: 1.0
    cases:
      h=4096 w=4096: 155.83 µs ±1.08%, 1938 GB/s, 40.3% of peak
      h=16384 w=16384: 2996.0 µs ±0.05%, 1613 GB/s, 33.5% of peak
      h=64 w=1048576: 2404.7 µs ±0.13%, 502 GB/s, 10.4% of peak
  - rank: 5
    submission: cuda_three_pass
    author: kernel-harness
    score_us: 1089.83
    interval: ±0.10%
    speedup: 0.954
    cases:
      h=4096 w=4096: 287.08 µs ±0.26%, 1052 GB/s, 21.9% of peak
      h=16384 w=16384: 4220.5 µs ±0.11%, 1145 GB/s, 23.8% of peak
      h=64 w=1048576: 1068.4 µs ±0.15%, 1131 GB/s, 23.5% of peak
- task: sum_i64
  device: NVIDIA H200
  task_version: 7039db56464f
  method: device-time/1
  baseline: torch_sum
  entries:
  - rank: 1
    submission: ptx_one_pass
    author: kernel-harness
    score_us: 39.16
    interval: ±0.26%
    speedup: 1.408
    cases:
      n=1048576: 4.20 µs ±0.63%, 1999 GB/s, 41.5% of peak
      n=16777216: 30.88 µs ±0.46%, 4347 GB/s, 90.3% of peak
      n=268435456: 463.54 µs ±0.25%, 4633 GB/s, 96.2% of peak
  - rank: 2
    submission: triton_atomic
    author: kernel-harness
    score_us: 45.89
    interval: ±2.28%
    speedup: 1.202
    cases:
      n=1048576: 6.34 µs ±6.65%, 1322 GB/s, 27.5% of peak
      n=16777216: 33.13 µs ±1.31%, 4051 GB/s, 84.1% of peak
      n=268435456: 459.73 µs ±0.27%, 4671 GB/s, 97.0% of peak
  - rank: 3
    submission: cub_reduce
    author: kernel-harness
    score_us: 48.05
    interval: ±0.76%
    speedup: 1.148
    cases:
      n=1048576: 6.68 µs ±2.05%, 1256 GB/s, 26.1% of peak
      n=16777216: 35.61 µs ±1.03%, 3769 GB/s, 78.3% of peak
      n=268435456: 466.29 µs ±0.16%, 4605 GB/s, 95.7% of peak
  - rank: 3
    submission: cuda_cooperative
    author: kernel-harness
    score_us: 48.28
    interval: ±0.43%
    speedup: 1.142
    cases:
      n=1048576: 7.02 µs ±1.28%, 1194 GB/s, 24.8% of peak
      n=16777216: 34.32 µs ±0.16%, 3911 GB/s, 81.2% of peak
      n=268435456: 466.94 µs ±0.11%, 4599 GB/s, 95.5% of peak
  - rank: 5
    submission: torch_sum
    author: kernel-harness
    score_us: 55.15
    interval: ±0.45%
    speedup: 1.0
    cases:
      n=1048576: 9.44 µs ±1.02%, 889 GB/s, 18.5% of peak
      n=16777216: 37.94 µs ±1.11%, 3538 GB/s, 73.5% of peak
      n=268435456: 468.45 µs ±0.23%, 4584 GB/s, 95.2% of peak
