"""Runs a shell command."""

from loopx_kernel.system.process import read_command

read = read_command
