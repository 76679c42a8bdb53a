"""Ingest of a file for each sample, and of ten times as many: VEP-annotated VCFs, then HTSeq counts.

Each file is a hard link to one of a few simulated ones, so the inputs take little disk and are read from the
page cache. The sheet lists the samples in random order.
"""

import gzip
import tempfile
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
from measure import cupdask

DISTINCT_FILES = 50
VCF_HEADER = """##fileformat=VCFv4.2
##contig=<ID=chr1,length=248956422>
##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|Consequence|SYMBOL|Gene|HGVSp">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tNORMAL\tTUMOR
"""


def vcf(rng: np.random.Generator, n_records: int) -> str:
    records = []
    for position in np.sort(rng.integers(1, 200_000_000, n_records)):
        gene = position // 10_000
        effects = f"T|missense_variant|G{gene}|{gene}|P:p.Ala{position % 999}Val,T|intron_variant|G{gene}|{gene}|"
        records.append(f"chr1\t{position}\t.\tC\tT\t.\tPASS\tCSQ={effects}\tGT\t0/0\t0/1\n")
    return VCF_HEADER + "".join(records)


def counts(rng: np.random.Generator, n_genes: int) -> str:
    values = rng.lognormal(2, 3, n_genes).astype(int)
    return "".join(f"ENSG{gene:011}.1\t{value}\n" for gene, value in enumerate(values)) + "__no_feature\t9\n"


def write_cohort(folder: Path, texts: list[str], suffix: str, n_files: int) -> None:
    (folder / "files").mkdir()
    for number in range(n_files):
        path = folder / f"files/S{number}{suffix}"
        if number < len(texts):
            path.write_bytes(gzip.compress(texts[number].encode(), 6))
        else:
            path.hardlink_to(folder / f"files/S{number % len(texts)}{suffix}")
    order = np.random.default_rng(0).permutation(n_files)
    (folder / "samples.tsv").write_text("sample\n" + "".join(f"S{number}\n" for number in order))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000, help="files in the smaller ingest")
    parser.add_argument("--times", type=int, default=10, help="how many times larger the other is")
    parser.add_argument("--records", type=int, default=300, help="records in a VCF")
    parser.add_argument("--genes", type=int, default=60_000, help="genes in a file of counts")
    parser.add_argument("--only", choices=["mutations", "expression"])
    options, rng = parser.parse_args(), np.random.default_rng(0)
    kinds = {"mutations": (vcf, options.records, ".vcf.gz"), "expression": (counts, options.genes, ".htseq.counts.gz")}
    for kind in [options.only] if options.only else kinds:
        simulate, n_rows, suffix = kinds[kind]
        texts, seconds = [simulate(rng, n_rows) for _ in range(DISTINCT_FILES)], []
        for n_files in (options.files, options.times * options.files):
            with tempfile.TemporaryDirectory() as name:
                write_cohort(Path(name), texts, suffix, n_files)
                inputs = "--samples", f"{name}/samples.tsv", f"--{kind}", f"{name}/files"
                cost = cupdask("ingest", f"{name}/cohort", *inputs, "--workers", 2)
            seconds.append(cost.seconds)
            print(f"{kind}, {n_files:,} files of {n_rows:,} rows: {cost}", flush=True)
        print(f"{kind}: {options.times} times as many took {seconds[1] / seconds[0]:.1f} times as long")


if __name__ == "__main__":
    main()
