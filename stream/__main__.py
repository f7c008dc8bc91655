"""`python -m layerflow`."""

import sys

from layerflow.cli.main import main

sys.exit(main())
