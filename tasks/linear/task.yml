description: |
  A linear layer with its activation, y = gelu(x·Wᵀ + b), in bfloat16.

  `data` is `(x, weight, bias, y)`, all contiguous. Write `y`, and return `y`. m is any number from 1, and
  n and k are multiples of 8. `weight` and `bias` are constants, which `prepare` may repack off the clock.

  | item     | type     | shape  | holds           |
  |----------|----------|--------|-----------------|
  | `x`      | bfloat16 | (m, k) | in: the tokens  |
  | `weight` | bfloat16 | (n, k) | constant: W     |
  | `bias`   | bfloat16 | (n,)   | constant: b     |
  | `y`      | bfloat16 | (m, n) | out: the result |

  gelu(z) is the tanh approximation, z/2·(1 + tanh(√(2/π)·(z + 0.044715·z³))). An answer may be a few times
  as far from the float32 result as PyTorch's bfloat16 is. Sums in float32 pass, and sums in bfloat16 fail.
  In the benchmarks x and b are standard normal, and W is normal with variance 1/k.

  ## Example

  With smaller n and k than any case has, and to three decimals. The first element is gelu(1·1 + 2·0.5 − 1):

  ```
  x = [[1, 2], [0, -2]]
  weight = [[1, 0.5], [2, -1]]
  bias = [-1, 0]
  y = [[0.841, 0], [-0.045, 1.955]]
  ```

files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: task.py, source: task.py}
  - {name: reference.py, source: reference.py}

constants: [1, 2]
out_buffers: [3]
tolerance: auto
arithmetic: bf16
ranking_by: geom
baseline: cublaslt

# scale is the deviation of x. At 30, a tanh that is a ratio of exponentials overflows.
tests:
  - {m: 1, n: 8, k: 8}
  - {m: 13, n: 1000, k: 4104}
  - {m: 17, n: 72, k: 200}
  - {m: 257, n: 200, k: 1000}
  - {m: 2101, n: 2312, k: 72}  # more tiles of 128 by 256 than an H100 has SMs
  - {m: 5, n: 200, k: 72, scale: 30}
  - {m: 131, n: 264, k: 520, scale: 30}

benchmarks:
  - {m: 16, n: 4096, k: 4096}
  - {m: 256, n: 4096, k: 4096}
  - {m: 4096, n: 4096, k: 4096}

cpu:
  tests:
    - {m: 1, n: 8, k: 8}
    - {m: 19, n: 72, k: 200, scale: 30}
  benchmarks:
    - {m: 128, n: 256, k: 256}
