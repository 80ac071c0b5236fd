accelerator: auto  # a CUDA GPU if there is one; or cpu, gpu
devices: 1         # more than one trains with DDP
num_nodes: 1
threads: null      # for each process; by default, the cores shared out, up to OMP_NUM_THREADS
scenes: auto       # what augments the crops: numba on a CPU, torch on a GPU
tensorboard: true
progress: true
precision: 32-true # or 16-mixed, bf16-mixed. Samples are drawn in float32 in any case
callbacks: null    # Lightning callbacks, each with its _target_: a list, or by name
logger: null       # Lightning loggers beside metrics.csv: one _target_, a list, or by name
profiler: null     # simple, advanced, pytorch, or a _target_
