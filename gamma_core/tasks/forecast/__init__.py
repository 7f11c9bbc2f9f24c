"""Forecasts: a linear forecast, and local models on gamma-memory states where those do better.

    forecaster, arguments         the estimator and its checks
    model                         how the parts below are fitted and joined: start here
    history, outliers, seasons    the signal, as the other parts read it
    views, ridge, linear          the linear forecast
    memory, local                 one local model
    committee, search             several local models, and the choice among them
    scoring, spread, guards       how good a forecast is, and how far to trust it
    evaluation                    a forecast's error beside the simple ones

Inside this package values are standardised, and forecasts have the shape (target, row, lead).
"""
