"""Named arrays and JSON on disk: model files, and the work folder."""
