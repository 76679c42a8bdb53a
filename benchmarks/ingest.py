"""Ingest of all TCGA MAFs, as a whole command, beside pandas reading the same files. Medians of three."""

import tempfile
import time
import warnings
from statistics import median

import pandas as pd
from measure import cupdask, data_folder

warnings.simplefilter("ignore", pd.errors.DtypeWarning)
tcga = data_folder() / "tcga"
reads, ingests = [], []
for _ in range(3):
    started = time.perf_counter()
    n_rows = sum(len(pd.read_csv(path, sep="\t")) for path in (tcga / "maf").iterdir())
    reads.append(time.perf_counter() - started)
    with tempfile.TemporaryDirectory() as folder:
        ingests.append(cupdask("ingest", f"{folder}/c", "--samples", tcga / "samples.tsv", "--mutations", tcga / "maf"))

ingest = sorted(ingests, key=lambda cost: cost.seconds)[1]
print(f"pandas reads {n_rows:,} rows in {median(reads):.2f} s")
print(f"ingest: {ingest}; {ingest.seconds / median(reads):.1f} times as long")
