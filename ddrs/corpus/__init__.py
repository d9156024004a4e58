"""Parallel text: fetching, reading, subwords, and the memory-mapped store."""
