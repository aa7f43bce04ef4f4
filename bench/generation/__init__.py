"""Races the generation of text, and compares forms of weights. bench/generate is the way in."""
