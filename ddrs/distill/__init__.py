"""Corpora that models make: a teacher translates in shards, and a merge joins k of them."""
