"""The parts of `gbdt_hist.plotting`."""
