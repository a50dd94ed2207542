"""The Windows side of `system/`. No other system imports these modules."""
