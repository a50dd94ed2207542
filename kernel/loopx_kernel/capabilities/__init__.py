"""The features built on the core, one to a folder. `joins.py` connects them to it."""
