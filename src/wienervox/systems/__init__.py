"""The paper's systems, each a short recipe over one posterior routine, and their score normalization."""
