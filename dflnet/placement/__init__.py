"""Strategies that choose the adversaries, and their scores."""
