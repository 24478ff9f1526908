description: |
  Run one program of a big-integer virtual machine on many lanes, each with its own data.

  data is (program, alike, per_lane, band, report, steps, watched). Write each lane's report, step count
  and watched words, exactly, and return (report, steps, watched). task.py has the program's type, and
  kernel-harness's docs/lane64.md defines the machine.

files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: task.py, source: task.py}
  - {name: reference.py, source: reference.py}
  - {name: machine.py, source: machine.py}
  - {name: machine.cu, source: machine.cu}
  - {name: assembler.py, source: assembler.py}
  - {name: workload.py, source: workload.py}
  - {name: timed_programs.py, source: timed_programs.py}
  - {name: edge_programs.py, source: edge_programs.py}
  - {name: random_programs.py, source: random_programs.py}

in_place: [3]
out_buffers: [4, 5, 6]
case_seed: true
item_name: instructions
ranking_by: geom
baseline: interpreter

tests:
  - {program: euclid, lanes: 33}
  - {program: arithmetic, lanes: 1000, limbs: 1}
  - {program: arithmetic, lanes: 1000, limbs: 4}
  - {program: arithmetic, lanes: 1000, limbs: 16}
  - {program: stops, lanes: 2001, limbs: 1}
  - {program: stops, lanes: 2001, limbs: 16}
  - {program: multiply_add, lanes: 1}
  - {program: random, lanes: 300, limbs: 1}
  - {program: random, lanes: 300, limbs: 4}
  - {program: random, lanes: 300, limbs: 16}
  - {program: random, lanes: 300, limbs: 1, stages: 3}
  - {program: reduction, lanes: 1001}

benchmarks:
  - {program: euclid, lanes: 1048576}
  - {program: lookups, lanes: 262144}
  - {program: multiply_add, lanes: 131072}
  - {program: reduction, lanes: 16384}

cpu:
  tests:
    - {program: arithmetic, lanes: 50, limbs: 4}
    - {program: stops, lanes: 100, limbs: 1}
    - {program: random, lanes: 33, limbs: 1, stages: 2}
  benchmarks:
    - {program: euclid, lanes: 1024}
    - {program: reduction, lanes: 256}
