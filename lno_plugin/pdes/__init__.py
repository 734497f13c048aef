"""Solvers that generate data."""
