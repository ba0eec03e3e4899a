"""python experiments/run.py map=2s3z algo=qmix"""

import sys

from jaxmarl.cli.run import main

if __name__ == "__main__":
    sys.exit(main())
