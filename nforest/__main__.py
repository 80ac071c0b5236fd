"""`python -m nforest`."""

from .cli.main import main

raise SystemExit(main())
