"""python experiments/evaluate.py results/mmm2"""

import sys

from jaxmarl.cli.evaluate import main

if __name__ == "__main__":
    sys.exit(main())
