"""Goals, todos, gates, leases, turns, proof and budget. The core imports no capability.

Read it from the lowest layer up: model, rules, store, `reading`, `transaction`, views, operators.
"""
