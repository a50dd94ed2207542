"""The record and the rules of runs and their cycles. The kernel starts no agent."""
