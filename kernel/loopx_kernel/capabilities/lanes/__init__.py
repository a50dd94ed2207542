"""Lanes: ready-made plans, written as TOML, that make real cards and judge real evidence.

What reads a file or a value here raises ValueError with a sentence for the user. The operators
turn that into a refusal.
"""
