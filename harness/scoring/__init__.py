"""`harness score`: a model's whole KernelBench run, from its folder to its figures."""
