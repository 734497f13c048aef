"""Run folders: training into them, scoring them, and what is made of several."""
