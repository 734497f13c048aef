"""Fitting and scoring a surrogate."""
