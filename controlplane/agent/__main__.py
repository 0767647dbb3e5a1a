import sys

from controlplane.agent.cli import main

sys.exit(main())
