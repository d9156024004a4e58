"""Scores of corpora, and rewards of sentences."""
