description: |
  Add to the residual stream in place, then normalise each row by its root mean square, in bfloat16.

  `data` is `(x, residual, weight, y)`, all contiguous. Add `x` to `residual`, write `y`, and return `y`.
  Both are checked. The width is any number from 1 to 16,384, so a row may not be 16-byte aligned.

  | item       | type     | shape         | holds                                |
  |------------|----------|---------------|--------------------------------------|
  | `x`        | bfloat16 | (rows, width) | in: a layer's output                 |
  | `residual` | bfloat16 | (rows, width) | in and out: becomes r = x + residual |
  | `weight`   | bfloat16 | (width,)      | constant: each column's gain         |
  | `y`        | bfloat16 | (rows, width) | out: r / √(mean(r²) + 10⁻⁶) · weight |

  The mean is over a row. r is the sum as it is stored, rounded to bfloat16, and y is worked out from it in
  float32. An answer may be a few times as far from the float32 result as the reference is, so a y from the
  unrounded sum passes too. Some tests have rows so small that the 10⁻⁶ matters.

  ## Example

  r is [1, 7] and [-2, 2], whose root mean squares are 5 and 2. To three decimals:

  ```
  x = [[1, 3], [-1, 0]]
  residual = [[0, 4], [-1, 2]]
  weight = [1, 0.5]
  new_residual = [[1, 7], [-2, 2]]
  y = [[0.2, 0.7], [-1, 0.5]]
  ```

files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: task.py, source: task.py}
  - {name: reference.py, source: reference.py}

in_place: [1]
constants: [2]
out_buffers: [3]
tolerance: auto
arithmetic: fp32
ranking_by: geom
baseline: torch_compile

# A row's deviation is between half and twice the scale. At 5.0e-4 its mean square is near epsilon, at
# 1.0e-7 its very values are below epsilon, and at 300 its squares overflow float16.
tests:
  - {rows: 7, width: 1}
  - {rows: 301, width: 1000}
  - {rows: 5, width: 4099}
  - {rows: 3, width: 16384}
  - {rows: 64, width: 4096, scale: 5.0e-4}
  - {rows: 5, width: 4099, scale: 1.0e-7}
  - {rows: 301, width: 1000, scale: 300}

benchmarks:
  - {rows: 1, width: 4096}
  - {rows: 64, width: 4096}
  - {rows: 8192, width: 4096}

cpu:
  tests:
    - {rows: 7, width: 1}
    - {rows: 3, width: 1031, scale: 5.0e-4}
    - {rows: 3, width: 1031, scale: 1.0e-7}
  benchmarks:
    - {rows: 64, width: 4096}
