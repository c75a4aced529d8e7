"""``python -m hyperslab``."""

import sys

from hyperslab._cli import main

if __name__ == "__main__":
    sys.exit(main())
