"""How much of the machine one piece of work uses."""

import os

THREADS = min(4, os.cpu_count() or 1)
