# A sweep of 19,680 cells on Slurm. From a login node, with the results on a shared file system:
#   gamma-sweep run config/slurm.yaml --out /scratch/$USER/results
# docs/hpc.md explains every key of `cluster`.
datasets:
  mackey_glass: {generator: mackey_glass, length: 5000}
  rossler: {generator: rossler, length: 5000}
  lorenz: {generator: lorenz, length: 5000}

sweeps:
  temporal:
    datasets: [mackey_glass, rossler, lorenz]
    models: [som, ng]
    grid:
      n_units: [100, 225, 400, 900]
      order: {start: 0, stop: 9, step: 1}
      beta: {start: 0.1, stop: 0.9, step: 0.1}
    replicates: 10

cluster:
  kind: slurm            # or pbs, sge, lsf
  workers: 32            # in all, so four jobs of eight
  cores: 8               # per job; small jobs start sooner
  memory: 8GB            # per job; `gamma-sweep run --dry-run` estimates a worker's share
  walltime: "00:30:00"   # a job that reaches it is replaced, so short is safe
  # queue: short
  # account: my-project
  # directives: ["--qos=normal"]
  # prologue: ["module load python"]
  # interface: ib0       # if compute nodes cannot reach this machine by its name
