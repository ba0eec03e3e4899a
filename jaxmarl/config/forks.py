"""The table of other projects' settings."""

from pathlib import Path
from typing import Any

import yaml

FORKS: dict[str, Any] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
