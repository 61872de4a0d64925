"""What every job is built from: the processor, its clock, its tables and compiled kernels."""
