"""``python -m wienervox``."""

import sys

from wienervox.cli import main

sys.exit(main())
