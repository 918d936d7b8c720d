"""How hard the stress tests try: their quick form, or the long one of `make stress`."""

import os

LONG = bool(os.environ.get("WIDEMARGIN_STRESS"))
