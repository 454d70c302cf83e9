"""Trained models, run with numpy."""
