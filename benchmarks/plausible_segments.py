"""The real tumours and simulated faults that the checks of segments refuse, and the focal events that are lost.

    python benchmarks/plausible_segments.py [--half tuning]

The limits were chosen on the tumours whose id has an even CRC-32. The others, the default, are the test.
"""

import argparse
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from measure import data_folder

from cupdask.evidence.ledger import IMPLAUSIBLE
from cupdask.modalities.dna.features.segment_profile import segment_profile
from cupdask.readers.hints import Hints
from cupdask.readers.records import Records
from cupdask.readers.segments.scale import FOCAL_RATIO
from cupdask.readers.segments.tables import read_segments

COLUMNS = ["sample", "chromosome", "start", "end", "markers", "seg.mean"]
SOURCES = {
    "msk_impact": "msk_impact/segments/*",
    "tcga": "tcga/segments/*",
    "studies": "studies/segments/*",
    "formats": "formats/clinical/segments/LAML*",
}
N_CHANGED = 1000  # tumours of each source

random = np.random.default_rng(0)
Change = Callable[[pd.DataFrame], pd.DataFrame]


def with_values(values: Callable[[pd.DataFrame], object]) -> Change:
    return lambda rows: rows.assign(**{"seg.mean": values(rows)})


def with_noise(deviation: float) -> Change:
    return with_values(lambda rows: random.normal(0, deviation, len(rows)))


def scaled(factor: int) -> Change:
    return with_values(lambda rows: factor * rows["seg.mean"])


def rounded(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(
        **{limit: rows[limit].map(lambda place: int(float(f"{place:.2e}"))) for limit in ("start", "end")}
    )


def as_copies(rows: pd.DataFrame) -> pd.DataFrame:
    """Whole copies at 60% purity, with equal neighbours joined."""
    rows = rows.assign(copies=((2 ** (rows["seg.mean"] + 1) - 0.8) / 0.6).clip(0).round())
    state = rows[["sample", "chromosome", "copies"]]
    runs = rows.groupby((state != state.shift()).any(axis=1).cumsum())
    return runs.agg({**dict.fromkeys([*state, "start"], "first"), "end": "last"})


FAULTS: dict[str, Change] = {
    **{f"times {factor:,}": scaled(factor) for factor in (1000, 100, 10)},
    "one value of 1e38": with_values(lambda rows: rows["seg.mean"].where(rows["sample"].duplicated(), 1e38)),
    "counts of markers": with_values(lambda rows: rows["markers"]),
    "allele fractions": with_values(lambda rows: random.uniform(0.2, 0.5, len(rows))),
    "p-values": with_values(lambda rows: random.random(len(rows)) ** 8),
    **{f"normal noise, deviation {deviation}": with_noise(deviation) for deviation in (2, 1, 0.5, 0.3, 0.2)},
    "uniform noise, -1 to 1": with_values(lambda rows: random.uniform(-1, 1, len(rows))),
    "shuffled": with_values(lambda rows: rows.groupby("sample")["seg.mean"].transform(random.permutation)),
    "positions to 3 digits": rounded,
}
# These stand in for other callers, and should pass.
HARMLESS_CHANGES: dict[str, Change] = {
    "no segment under 2 Mb": lambda rows: rows[rows["end"] - rows["start"] > 2e6],
    "whole copies": as_copies,
}


def real_segments(pattern: str, parity: int) -> pd.DataFrame:
    paths = sorted(data_folder().glob(pattern))
    rows = pd.concat([pd.read_table(path, header=0, names=COLUMNS, dtype={"chromosome": str}) for path in paths])
    half = [sample for sample in rows["sample"].unique() if zlib.crc32(sample.encode()) % 2 == parity]
    return rows[rows["sample"].isin(half)].reset_index(drop=True)


def read(rows: pd.DataFrame) -> Records:
    with tempfile.TemporaryDirectory() as folder:
        rows.round(4).to_csv(path := Path(folder, "segments.tsv"), sep="\t", index=False)
        return read_segments(str(path), Hints(build="GRCh37"))


def causes(records: Records) -> pd.Series:
    return records.ledger.loc[records.ledger["fate"] == IMPLAUSIBLE, "reason"]


def report_focal_events(given: pd.DataFrame, kept: pd.DataFrame) -> None:
    """Compare the genes that segments show as amplified or deleted with MSK-IMPACT's own table."""
    samples = pd.Index(kept["sample"].unique())
    table = pd.read_table(data_folder() / "msk_impact/copy_number.tsv.gz", index_col=0)
    genes = pd.read_table(data_folder() / "reference/genes_GRCh37.tsv.gz", dtype={"chrom": str})
    genes = genes[genes["gene"].isin(table.index)].drop_duplicates("gene").rename(columns={"chrom": "chromosome"})
    states = np.sign(table.loc[genes["gene"], samples].to_numpy().T)
    is_small = (genes["end"] - genes["start"] < 10_000).to_numpy()
    for name, rows in {"all segments": given[given["sample"].isin(samples)], "those kept": kept}.items():
        profile = segment_profile(rows.assign(row=samples.get_indexer(rows["sample"])), len(samples), "GRCh37", genes)
        is_event = np.abs(profile.gene_ratios) > FOCAL_RATIO
        agrees = is_event & (np.sign(profile.gene_ratios) == states)
        print(
            f"{name}: {agrees.sum():,} focal events that the table has ({agrees[:, is_small].sum():,} in genes under "
            f"10 kb), and {(is_event & ~agrees).sum():,} that it lacks"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tuning", "test"], default="test")
    parity, shares = int(parser.parse_args().half == "test"), {}
    for source, pattern in SOURCES.items():
        rows = real_segments(pattern, parity)
        records = read(rows)
        print(f"{source}: {len(causes(records))} of {len(records.samples):,} real tumours refused")
        print(causes(records).value_counts().to_dict())
        if source == "msk_impact":
            report_focal_events(rows.rename(columns={"seg.mean": "log_ratio"}), records.rows)
        if len(records.samples) >= N_CHANGED:
            some = rows[rows["sample"].isin(random.choice(records.samples, N_CHANGED, replace=False))]
            changes = FAULTS | HARMLESS_CHANGES
            shares[source] = {name: len(causes(read(change(some)))) / N_CHANGED for name, change in changes.items()}
    print("Refused after a simulated change:", pd.DataFrame(shares).to_string(float_format="{:.1%}".format), sep="\n")


if __name__ == "__main__":
    main()
