"""Named, validated changes of state. Each asks the rules, then takes the steps of a transaction."""
