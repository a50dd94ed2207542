"""Records, kinds of event, refusals and the limits on input."""
