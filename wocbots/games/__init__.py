"""People and bots forecasting together: all of Pescetelli, Reichert and Rutherford (2022)."""
