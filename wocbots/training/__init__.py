"""Fitting agents. The only package that imports torch."""
