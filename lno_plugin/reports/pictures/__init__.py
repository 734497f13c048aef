"""Fields as pictures, without a display.

`scene` chooses the `views` that suit a sample's points, and a `Page` lays them out.
"""
