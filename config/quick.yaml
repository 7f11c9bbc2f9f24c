# A small version of the gamma paper's sweep, which takes seconds: a check that all is installed.
datasets:
  mackey_glass: {generator: mackey_glass, length: 400}

sweeps:
  temporal:
    datasets: [mackey_glass]
    models: [som, ng]
    grid:
      order: [0, 1, 6]
      beta: [0.1, 0.6]
    params: {n_units: 36, epochs: 20}
    replicates: 2
    choose_by: recall
