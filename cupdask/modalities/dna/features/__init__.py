"""The features of DNA: a file for each group of blocks, and `design.py`, which lays them side by side."""
