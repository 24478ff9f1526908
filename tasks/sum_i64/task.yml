description: |
  Sum 64-bit integers, wrapping on overflow.

  data is (x, out): x is contiguous int64 (n,) of full range, and out is the int64 (1,) out-buffer.
  x may be a view that is not 16-byte aligned. Write the exact sum modulo 2^64, and return out.

files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: task.py, source: task.py}
  - {name: reference.py, source: reference.py}

out_buffers: [1]
ranking_by: geom
baseline: torch_sum

# With an offset of 1, x starts 8 bytes into its allocation.
tests:
  - {n: 1}
  - {n: 1, offset: 1}
  - {n: 2, offset: 1}
  - {n: 1001}
  - {n: 65537, offset: 1}
  - {n: 65538, extremes: true}
  - {n: 5000003}
  - {n: 5000002, offset: 1}

benchmarks:
  - {n: 1048576}
  - {n: 16777216}
  - {n: 268435456}

cpu:
  tests:
    - {n: 1}
    - {n: 1001}
    - {n: 20001, offset: 1}
    - {n: 1002, extremes: true}
  benchmarks:
    - {n: 4194304}
