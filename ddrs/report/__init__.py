"""Measuring models, and the tables that gather the measures."""
