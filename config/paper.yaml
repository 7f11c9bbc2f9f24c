# The papers' experiments, and what `gamma-sweep run` does when it is given no file.
# docs/config.md explains every key.
datasets:
  mackey_glass: {generator: mackey_glass, length: 1000}
  rossler: {generator: rossler, length: 1000}

sweeps:
  # The gamma paper: order 0 is the static model, order 1 the merge model, and above that gamma.
  temporal:
    datasets: [mackey_glass, rossler]
    models: [som, ng]
    grid:
      context: [winner, signal]  # the paper's context, and ours
      order: {start: 0, stop: 9}
      beta: {start: 0.1, stop: 0.9, step: 0.1}
    params: {n_units: 100, epochs: 100}  # M = 0.1 L; epochs are per stage, and there are two
    replicates: 3
    choose_by: recall  # the paper asks which model best summarises the past

  # What gamma memory has to beat: as many units on a plain delay line of all 31 lags.
  baseline:
    datasets: [mackey_glass, rossler]
    models: [ng]
    params: {context: delay, order: 30, n_units: 100, epochs: 100}
    replicates: 3
    choose_by: recall
