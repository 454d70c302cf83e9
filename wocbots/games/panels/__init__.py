"""Learning from a forecasting team's own history."""
