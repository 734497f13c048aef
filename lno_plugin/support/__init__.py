"""Plumbing that knows nothing of operators: safe writes, paths, signals, entry points."""
