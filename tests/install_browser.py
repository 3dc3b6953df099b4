"""Install Chromium for the journeys, unless one is on PATH."""

import os
import shutil
import subprocess
import sys

from tests.browser import BROWSERS

if not any(map(shutil.which, BROWSERS)):
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-y", "-qq", "chromium"], check=True)
    else:
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
