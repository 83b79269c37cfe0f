"""Sentences, and how numbers are written in them."""
