"""Forecasts: a linear forecast, and local models on gamma-memory states where those do better.

Start with `forecaster`, which joins the parts:

    history, outliers, seasons    the signal, as the other parts read it
    views, ridge, linear          the linear forecast
    memory, local, committee      the local models, and the choice among them
    scoring, spread               how good a forecast is, and how far to trust it
    evaluation                    a forecast's error beside the simple ones

Inside this package values are standardised, and forecasts have the shape (target, row, lead).
"""
