# SPDX-License-Identifier: MIT
"""Where the source and the build are, and running programs."""
import os
import subprocess
from pathlib import Path

SOURCE = Path(os.environ["abs_top_srcdir"])
BUILD = Path(os.environ["abs_top_builddir"])
RELEASES = SOURCE / "tests/compat"

# A guard against hanging, in seconds.
PATIENCE = 60


class Broken(Exception):
    """Something that a release promised does not hold."""


class Skipped(Exception):
    """It cannot be checked here."""


def output_of(*command, statuses=(0,), **options):
    result = subprocess.run(command, text=True, capture_output=True, timeout=PATIENCE, **options)
    if result.returncode not in statuses:
        raise Broken(f"{' '.join(map(str, command))} exited with {result.returncode}:\n"
                     f"{result.stdout}{result.stderr}")
    return result.stdout


def lines_of(path):
    """Without comments and blank lines."""
    return [line for line in path.read_text().splitlines() if line and line[0] != "#"]
