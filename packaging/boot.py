"""Starts the unpacked copy. Python compiles a script on every run, so this one stays tiny."""

import posix
import sys

# On a full disk, Python 3.11 leaves a cut-off .pyc that it then fails to import for ever.
if (disk := posix.statvfs(__file__)).f_bavail * disk.f_frsize < 32 << 20:
    sys.dont_write_bytecode = True
sys.path.append(__file__.rpartition("/")[0] + "/lib")

import lazy_sdk
import quick_imports

from paw.cli.main import main

sys.meta_path.insert(0, quick_imports)
sys.meta_path.append(lazy_sdk)
sys.exit(main())
