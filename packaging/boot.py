"""Starts the unpacked copy. Python compiles a script on every run, so this one stays tiny."""

import sys

sys.path.append(__file__.rpartition("/")[0] + "/lib")

import lazy_sdk

from paw.cli.main import main

sys.meta_path.append(lazy_sdk)
sys.exit(main())
