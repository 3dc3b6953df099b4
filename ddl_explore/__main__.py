import sys

from ddl_explore.cli import main

sys.exit(main())
