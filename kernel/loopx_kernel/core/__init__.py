"""Goals, todos, gates, leases, turns, proof and budget. It knows no capability.

Read it from the bottom: model, rules, store, `reading`, `transaction`, views, operators.
"""
