import sys

from jaxenv.cli.main import main

sys.exit(main())
