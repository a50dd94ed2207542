"""Pure decisions: state, actor and time arrive as arguments."""
