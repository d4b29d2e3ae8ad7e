"""Everything that trains through ESPnet."""

import contextlib
import io

# First, because its log handlers keep whichever stream they find.
import torch  # noqa: F401

# As it loads, ESPnet reports that it failed to import Flash Attention, which we never use.
with contextlib.redirect_stderr(io.StringIO()):
    import espnet2.tasks.abs_task  # noqa: F401
