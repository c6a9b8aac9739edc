"""Print a constraint for each lower bound in pyproject.toml, which pins it to that version."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for group in (project["dependencies"], *project["optional-dependencies"].values()):
    for requirement in group:
        if found := re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", requirement):
            print("==".join(found.groups()))
