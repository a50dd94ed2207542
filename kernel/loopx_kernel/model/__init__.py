"""Records, refusals and the limits on input. Nothing here touches a file or a clock."""
