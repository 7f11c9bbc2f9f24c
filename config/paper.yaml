# The papers' experiments, and what `gamma-sweep run` does when it is given no file.
# docs/config.md explains every key.
datasets:
  mackey_glass: {generator: mackey_glass, length: 1000}
  rossler: {generator: rossler, length: 1000}
  # The topology paper's two data sets, each twice: its net is trained without and with removal.
  # The clouds' spacing is ours, since the paper gives none.
  clouds: {generator: gaussian_clouds, separation: 6.5}
  clouds_removal: {generator: gaussian_clouds, separation: 6.5}
  synthetic_pixels: {generator: synthetic_pixels}  # a stand-in: the paper's pixels are not public
  synthetic_pixels_removal: {generator: synthetic_pixels}

sweeps:
  # The gamma paper: order 0 is the static model, order 1 the merge model, and above that gamma.
  temporal:
    datasets: [mackey_glass, rossler]
    models: [som, ng]
    grid:
      context: [winner, signal]  # the paper's context, and ours
      order: {start: 0, stop: 9}
      beta: {start: 0.1, stop: 0.9, step: 0.1}
    params: {n_units: 100}  # M = 0.1 L
    context_params:
      winner: {schedule: published}  # at order 0 too, so Fig. 1's four curves all have it
    replicates: 3
    choose_by: recall  # the paper asks which model best summarises the past

  # What gamma memory has to beat: as many units on a plain delay line of all 31 lags.
  baseline:
    datasets: [mackey_glass, rossler]
    models: [ng]
    params: {context: delay, order: 30, n_units: 100}
    replicates: 3
    choose_by: recall

  # The topology paper's four experiments, its Figs. 3 to 6.
  topology:
    datasets: [clouds, clouds_removal, synthetic_pixels, synthetic_pixels_removal]
    models: [gcs]
    params: {standardize: false}  # the channels share one unit
    dataset_params:
      clouds: {n_units: 100}
      clouds_removal: {removal: 0.0006, min_meshes: 11, n_units: 200}
      synthetic_pixels: {n_units: 200}
      synthetic_pixels_removal: {removal: 0.0006, min_meshes: 7, n_units: 200}
    replicates: 3
