"""Judges turn a step's evidence into an outcome that later steps can depend on."""

from loopx_kernel.capabilities.lanes.judges import benchmark, experiment, readback, value

JUDGES = {
    "benchmark": benchmark.JUDGE,
    "experiment": experiment.JUDGE,
    "readback": readback.JUDGE,
    "value": value.JUDGE,
}
