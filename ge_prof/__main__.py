"""`python -m ge_prof` is `ge-prof`."""

from ge_prof.cli import main

raise SystemExit(main())
