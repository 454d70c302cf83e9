"""The paper's measures, models and tests."""
