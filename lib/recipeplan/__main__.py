import sys

from recipeplan.cli import main

sys.exit(main())
