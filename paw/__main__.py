import sys

from paw.cli.main import main

sys.exit(main())
