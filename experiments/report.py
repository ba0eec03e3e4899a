"""python experiments/report.py results/"""

import sys

from jaxmarl.cli.report import main

if __name__ == "__main__":
    sys.exit(main())
