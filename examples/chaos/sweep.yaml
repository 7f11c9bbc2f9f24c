# The gamma paper's sweep on 52 chaotic flows, at three levels of noise:
#   pip install ".[examples]"
#   gamma-sweep run examples/chaos/sweep.yaml --out chaos-results
plugins: [methods.py]

datasets:
  flow: {generator: dysts, length: 1000, shares: [1, 1, 1]}

sweeps:
  chaos:
    datasets: [flow]
    data_grid:
      # Three in every five, by name, of dysts' bounded, autonomous flows of three variables.
      system: [
        Aizawa, Arneodo, BeerRNN, BelousovZhabotinsky, Bouali, BurkeShaw, CaTwoPlus,
        CellularNeuralNetwork, ChenLee, Chua, Coullet, DequanLi, ExcitableCell, GenesioTesi,
        GuckenheimerHolmes, Hadley, HastingsPowell, IsothermalChemical, ItikBanksTumor,
        KawczynskiStrizhak, LiuChen, Lorenz, LorenzBounded, LuChenCheng, MooreSpiegel,
        NewtonLiepnik, PanXuZhou, PehlivanWei, RabinovichFabrikant, RikitakeDynamo, Rossler,
        Sakarya, SanUmSrisuchinwong, ShimizuMorioka, SprottB, SprottD, SprottE, SprottG,
        SprottI, SprottJ, SprottK, SprottM, SprottMore, SprottO, SprottQ, SprottR, SprottTorus,
        ThomasLabyrinth, Tsucs2, WangSun, YuWang, YuWang2
      ]
      noise: [0, 0.05, 0.2]
    models: [som, ng, kmeans]
    grid:
      order: {start: 0, stop: 9}
      beta: {start: 0.1, stop: 0.9, step: 0.1}
    params: {n_units: 100}
    model_params:
      kmeans: {delay: 3}  # so that its ten taps span the 30 lags that are measured
    replicates: 2  # one chooses each kind's best cell, and the other judges it
    choose_by: recall
