"""What differs between CUDA and the CPU: shared memory, timers and peak rates."""
