"""Workers as jobs on Slurm, PBS, SGE or LSF."""
