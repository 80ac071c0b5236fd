accelerator: auto  # a CUDA GPU if there is one; or cpu, gpu
devices: 1         # more than one trains with DDP
num_nodes: 1
threads: null      # for each process; by default, the cores shared out, up to OMP_NUM_THREADS
scenes: auto       # what draws training scenes: numba on a CPU, torch on a GPU
tensorboard: true
progress: true
