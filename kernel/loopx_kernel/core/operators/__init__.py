"""Operators: validated changes of state. Each checks the rules, then writes in a transaction."""
