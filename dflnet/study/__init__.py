"""Sweeps: a grid of trials, run in groups that share their clean arm."""
