"""Imported only by the process that local workers fork from, so that they find their code loaded."""

import gc
import signal
from importlib import import_module

signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver answers an interrupt, and stops its workers
gc.disable()
for module in ("distributed", "cupdask.workflow.train", "cupdask.models.lasso", "cupdask.numerics.group_lasso.path"):
    import_module(module)
gc.freeze()
gc.enable()
