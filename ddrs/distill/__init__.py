"""Corpora that models make: references, back-translations, and what a filter keeps."""
