"""Scores on arrays: supervector and vector back ends, cohort normalization and calibration."""
