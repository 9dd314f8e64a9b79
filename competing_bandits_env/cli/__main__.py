import sys

from competing_bandits_env.cli import main

sys.exit(main())
