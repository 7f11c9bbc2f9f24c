# The run holds its own lock on the results folder, which a kill cannot leave behind.
nolock: true
drop-metadata: true
keep-going: true
# A handful of jobs is not worth starting a solver for.
scheduler: greedy
