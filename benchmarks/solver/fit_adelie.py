"""Time adelie on the problem in a folder, and leave its answer there.

Usage: python fit_adelie.py FOLDER SECONDS. It needs an environment of its own, as adelie requires numpy<2.
An alarm ends the process if the fit takes longer than SECONDS.
"""

import signal
import sys
import time
from pathlib import Path

import adelie
import numpy as np
from scipy.io import mmread

folder, limit = Path(sys.argv[1]), int(sys.argv[2])
X = mmread(folder / "X.mtx").toarray()
y = np.loadtxt(folder / "y.txt", dtype=int)
lambdas = np.loadtxt(folder / "lambdas.txt")
n_classes = y.max() + 1
mean, sd = X.mean(axis=0), X.std(axis=0)
standardised = np.asfortranarray((X - mean) / sd)

signal.alarm(limit)
wall, cpu = time.perf_counter(), time.process_time()
fit = adelie.grpnet(
    standardised,
    adelie.glm.multinomial(np.eye(n_classes)[y]),
    lmda_path=lambdas / n_classes**1.5,  # adelie divides the loss by K and weights each group by sqrt(K)
    early_exit=False,
    n_threads=1,
    progress_bar=False,
)
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
signal.alarm(0)

coef = fit.betas.toarray().reshape(-1, X.shape[1], n_classes) / sd[:, None]
intercept = fit.intercepts - mean @ coef
np.concatenate([intercept[:, None], coef], axis=1).tofile(folder / "adelie.f64")
print(adelie.__version__, wall, cpu)
