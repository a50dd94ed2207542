"""Lanes: ready-made workflows, written in TOML, that create cards and judge their evidence.

The parsers here raise ValueError with a sentence for the user. The operators turn that into a
refusal.
"""
