"""Seeded randomness: splits that keep patients whole, simulated mixtures, thinned copies."""
