description: |
  Running sums of each image row and of its squares, the first stage of region-based segmentation.

  data is (x, sums, squares, totals), all contiguous. x is uint16 (h, w). Write, exactly, as int64:
  sums (h, w), each row's inclusive running sum of x; squares (h, w), the same of x²; and totals (3,),
  which is [h·w, Σx, Σx²] over the whole image. Return (sums, squares, totals).

files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: task.py, source: task.py}
  - {name: reference.py, source: reference.py}

out_buffers: [1, 2, 3]
ranking_by: geom
baseline: torch_compile

# A bright image is nearly all 65535, whose square overflows a signed 32-bit product.
tests:
  - {h: 1, w: 1}
  - {h: 300, w: 1}
  - {h: 37, w: 1000}
  - {h: 5, w: 4097}
  - {h: 3, w: 100003}
  - {h: 3, w: 100003, bright: true}
  - {h: 5, w: 600002, bright: true}

benchmarks:
  - {h: 4096, w: 4096}
  - {h: 16384, w: 16384}
  - {h: 64, w: 1048576}

cpu:
  tests:
    - {h: 3, w: 1}
    - {h: 2, w: 4097}
    - {h: 2, w: 4097, bright: true}
  benchmarks:
    - {h: 512, w: 1000}
