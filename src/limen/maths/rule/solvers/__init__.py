"""Fitting a formula's coefficients."""
