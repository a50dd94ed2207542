"""Points out what a change does to weaken the tests."""
