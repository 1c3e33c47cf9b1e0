import sys

from pytest_tool_surface.cli import main

sys.exit(main())
