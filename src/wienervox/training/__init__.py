"""Fitting models: the EM loops, checkpoints, and the choice of sizes, cohorts and calibration."""
