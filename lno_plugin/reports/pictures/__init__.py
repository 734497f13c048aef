"""Fields as pictures, without a display.

A sample is the `Subject`, a `Scene` chooses the views that suit its points, and a `Page` lays them
out.
"""
