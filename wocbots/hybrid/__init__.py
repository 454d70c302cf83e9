"""People and bots forecasting together: game rules, bot strategies and team measures. No I/O."""
