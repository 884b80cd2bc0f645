"""Applying a model: cuts to features, features to statistics, statistics to the scores of a trial list."""
