"""Speaker recognition that you train on your own audio: GMM-UBM, JFA and i-vectors as one Wiener filter."""
