"""Named, validated changes of state: load, ask the rules, write state and event together."""
