"""Meshes, through PyVista, which only the modules here import.

A reader gives a `Mesh`: a `Frame` of blocks for each time. `Mesh.arrays` makes named arrays of it.
"""
