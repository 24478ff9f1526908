description: |
  Causal attention, softmax(Q·Kᵀ/√128)·V for each head, in bfloat16.

  `data` is `(q, k, v, out)`, all contiguous. Write `out`, and return `out`. A tensor of your own with the
  same values will do too. Query i sees keys 0 to i, and the length is any number from 1.

  | item  | type     | shape                       | holds           |
  |-------|----------|-----------------------------|-----------------|
  | `q`   | bfloat16 | (batch, heads, length, 128) | in: the queries |
  | `k`   | bfloat16 | (batch, heads, length, 128) | in: the keys    |
  | `v`   | bfloat16 | (batch, heads, length, 128) | in: the values  |
  | `out` | bfloat16 | (batch, heads, length, 128) | out: the result |

  An answer may be a few times as far from the float32 result as PyTorch's bfloat16 attention is. Keep the
  scores and the sums in float32; the probabilities may be rounded to bfloat16. The benchmarks are standard
  normal. Some tests have scores beyond ±100, so subtract each row's largest before the exponential.

  ## Example

  One head of size 4, where the scale is 1/2, to three decimals. The first query sees only the first key.
  The second has the scores 0 and 1, and so the probabilities 0.269 and 0.731:

  ```
  q = [[1, 1, 1, 1], [2, 0, 0, 0]]
  k = [[0, 1, 0, 0], [1, 0, 0, 3]]
  v = [[1, 0, 2, 0], [0, 1, 2, -2]]
  out = [[1, 0, 2, 0], [0.269, 0.731, 2, -1.462]]
  ```

files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: task.py, source: task.py}
  - {name: reference.py, source: reference.py}

out_buffers: [3]
tolerance: auto
arithmetic: bf16
ranking_by: geom
baseline: cudnn

# Large scores have a deviation of 64, and negative ones are all near -180.
tests:
  - {batch: 2, heads: 3, length: 1}
  - {batch: 1, heads: 2, length: 37}
  - {batch: 3, heads: 1, length: 129}
  - {batch: 3, heads: 7, length: 1000}  # more blocks of 128 queries than an H100 has SMs
  - {batch: 1, heads: 2, length: 2304}
  - {batch: 1, heads: 3, length: 521, scores: large}
  - {batch: 1, heads: 3, length: 521, scores: negative}

benchmarks:
  - {batch: 4, heads: 32, length: 1024}
  - {batch: 1, heads: 32, length: 8192}

cpu:
  tests:
    - {batch: 2, heads: 1, length: 1}
    - {batch: 1, heads: 1, length: 37, scores: large}
    - {batch: 1, heads: 1, length: 37, scores: negative}
  benchmarks:
    - {batch: 1, heads: 2, length: 131}
