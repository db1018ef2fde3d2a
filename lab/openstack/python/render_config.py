"""Usage: render_config.py PART...

Prints the concatenation of config/PART.conf. A line "@include PART" is replaced by that part, and ${NAME} by that
environment variable.
"""
import os
import re
import sys
from pathlib import Path
from string import Template


def read_part(name: str) -> str:
    text = Path(os.environ["LAB_SOURCE"], "config", f"{name}.conf").read_text()
    return re.sub(r"^@include (\S+)\n", lambda match: read_part(match[1]), text, flags=re.MULTILINE)


print(Template("".join(map(read_part, sys.argv[1:]))).substitute(os.environ), end="")
