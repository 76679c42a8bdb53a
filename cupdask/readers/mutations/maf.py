"""Find the fields of mutations in a MAF, and in the tables that are much like one: ICGC's, Xena's and SigProfiler's."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cupdask.errors import InputError, some_of
from cupdask.readers.hints import Hints
from cupdask.readers.mutations.filters import (
    UNFILTERED,
    fails_every_allele,
    frequencies,
    frequency_fields,
    is_waived,
)
from cupdask.readers.mutations.raw import RawCalls
from cupdask.readers.mutations.somatic import read_counts
from cupdask.readers.owners import Owners, names_owner
from cupdask.readers.qualifiers import has_verdicts, is_harmless, verdicts
from cupdask.readers.text.cells import name_key
from cupdask.readers.text.header import ColumnNames, match_columns
from cupdask.readers.text.table import Table

COLUMNS = {
    "sample": ("Tumor_Sample_Barcode", "Tumour_Sample_Barcode", "sample", "sample_id"),
    "chromosome": ("Chromosome", "chrom", "chr"),
    "position": ("Start_Position", "position", "pos"),
    "ref": ("Reference_Allele", "ref", "ref_allele"),
    "alt": ("Tumor_Seq_Allele2", "Tumour_Seq_Allele2", "Tumor_Seq_Allele", "alt", "alt_allele"),
    "other_alt": ("Tumor_Seq_Allele1", "Tumour_Seq_Allele1"),
    "build": ("NCBI_Build", "genome_build", "build"),
    "gene": ("Hugo_Symbol", "gene_symbol", "symbol", "gene_name", "gene"),
    "consequence": ("Variant_Classification",),
    "other_consequence": ("Consequence", "One_Consequence", "effect"),
    "protein_change": ("HGVSp_Short", "Protein_Change", "amino_acid_change", "AAChange", "HGVSp"),
    "context": (
        *("CONTEXT", "ref_context", "flanking_bps"),
        *("trinucleotide_context", "trinucleotide", "trinuc_context", "trinuc", "Ref_Tri"),
    ),
}
# What decides whether a row is a somatic call. These count in a table of any format.
_SUPPORT = {
    "status": ("Mutation_Status", "GermlineStatus"),
    "validation": ("Validation_Status",),
    "filter": ("FILTER",),
    "allele_filter": ("AS_FilterStatus",),
    "reads": ("t_alt_count",),
    "other_reads": ("t_ref_count",),
    "depth": ("t_depth",),
    # VEP's AF is a frequency in the population.
    "fraction": (
        *("t_vaf", "tumor_f", "tumor_vaf", "tumour_vaf", "VAF", "DNA_VAF", "allele_fraction", "Allele Frequency"),
        *("variant_allele_fraction", "variant_allele_frequency", "Allele Freq"),
    ),
    "normal_reads": ("n_alt_count", "normal_alt_count"),
    "normal_other_reads": ("n_ref_count", "normal_ref_count"),
    "normal_depth": ("n_depth", "normal_depth"),
    "normal_fraction": ("n_vaf", "normal_vaf", "vaf_normal", "normal_af", "normal_allele_frequency"),
    "hot_spot": ("hotspot",),
}
# The MAF's own columns and VEP's that could be taken for verdicts on a row, and are none.
_HARMLESS = frozenset(map(name_key, ("SOMATIC", "SOURCE", "Variant_Classification", "Variant_Class", "FLAGS")))
# In these, people write verdicts of every kind.
_OF_CURATORS = re.compile(r".*(comments?|notes?|remarks?|review)|(sample|specimen)?type|tissue|zygosity|section")
# The columns of the MAF standard, of annotators and of the databases that they quote. They describe an allele or a
# gene, and not whether this tumour has it, so they are not read.
_ANNOTATION = re.compile(
    "entrez|hgnc|hgvs|symbol|refseq|ensp|ccds|uni(prot|parc)|swissprot|trembl|gencode|pubmed|dbnsfp|clinvar|^cln|clinsig|"
    "intervar|cosmic|^cgc|oncokb|civic|omim|exac|gnomad|1000g|^esp|dbsnp|^go(bio|cell|mol)|drugbank|familialcancer|"
    "oreganno|achilles|^ccle|tumorscape|tcgascape|mutsig|^dnarepair|allele[12]?$|uuid$|barcode$|^motif|^sequenc|af$|"
    "^(gene(id)?|center|varianttype|validationmethod|bamfile|alleffects|feature(type)?|aminoacids|codons|biotype|impact|"
    "existingvariation|distance|pick|tsl|pheno|genepheno|minimised|mane|appris|callers|caseid|(genome|cdna|codon)change)$"
)
# In a column of any other name, only these words are read. Others, such as "negative", "indeterminate" or
# "failed", are also said of a true mutation's clonality, its RNA or its patient's stains.
_PLAIN_DENIAL = re.compile(
    "(not|un)detected|(likely|probable|suspected)?(germline|art[ei]fact|falsepositive|clonalha?ematopoiesis)"
)
_OPENING_WORDS = r"^[^\d;,.:/(]{2,60}($|[;,.:/(])"
_REQUIRED = ("sample", "chromosome", "position", "ref", "alt")

# Funcotator copies its VCF's header into comments, with a space after each ##.
_SIGNATURE = re.compile(r"^## +(source=)?Funcotator", re.M)
_HAD_FILTERS = re.compile(r"^## +(source=FilterMutectCalls|FILTER=<ID=(?!PASS,))", re.M)
_FAILURES_REMOVED = re.compile(
    r"--(remove-filtered-variants|exclude-filtered)[ =]true|excludeFiltered=true"
    r"|bcftools_(view|filter)Command=.*((-f|--apply-filters)[ =]*\S*PASS|(-i|--include)[ =]*\S*FILTER ?==? ?\W*PASS)"
)

ICGC_COLUMNS = {
    "sample": ("icgc_sample_id", "icgc_specimen_id", "icgc_donor_id"),
    "chromosome": ("chromosome",),
    "position": ("chromosome_start",),
    "ref": ("reference_genome_allele", "mutated_from_allele"),
    "alt": ("mutated_to_allele",),
    "build": ("assembly_version",),
    "gene": ("gene_affected",),
    "consequence": ("consequence_type",),
    "protein_change": ("aa_mutation",),
}

XENA_COLUMNS = {
    "sample": ("sample", "Sample_ID"),
    "chromosome": ("chr", "chrom"),
    "position": ("start",),
    "ref": ("reference", "ref"),
    "alt": ("alt",),
    "gene": ("gene",),
    "consequence": ("effect",),
    "protein_change": ("Amino_Acid_Change",),
}
SIGPROFILER_COLUMNS = {
    "sample": ("Sample",),
    "chromosome": ("chrom",),
    "position": ("pos_start",),
    "ref": ("ref",),
    "alt": ("alt",),
    "build": ("Genome",),
    "status": ("Type",),
}


def read_maf(table: Table, hints: Hints) -> Iterator[RawCalls]:
    """The rows of a MAF."""
    return call_columns(table, COLUMNS, hints)


def call_columns(table: Table, columns: ColumnNames, hints: Hints, sample: str | None = None) -> Iterator[RawCalls]:
    """The columns of a table that describe its calls, as a stream. `sample` is that of a table which names none.

    Without it, such a table may be a whole cohort's. So only --sample stands in, or for a table without rows the listed
    sample that it is named after.
    """
    sample = sample or hints.only or (hints.name if hints.name in hints.listed and not table.first_rows() else None)
    support = {field: names for field, names in _SUPPORT.items() if field not in columns}
    positions = match_columns(table.names, {**columns, **support}, table.path)
    if "alt" not in positions and "other_alt" in positions:
        positions["alt"] = positions.pop("other_alt")
    scopes = {at: scope for at, scope in frequency_fields(table.names).items() if at not in positions.values()}
    unknown = sorted(set(range(len(table.names))).difference(positions.values(), scopes))
    owners = Owners(table, unknown, (), hints, positions.get("sample"))
    positions |= {} if owners.place is None else {"sample": owners.place}
    required = _REQUIRED[1:] if sample else _REQUIRED
    if missing := [columns[field][0] for field in required if field not in positions]:
        raise InputError(
            f"{table.path} has no column {some_of(missing, 5)}; its columns are {some_of(table.names, 6)}. "
            "Add or rename what is missing, or check that the file is a MAF."
        )
    judged = [at for at in unknown if _may_rule_out(table.names[at])]
    unfamiliar = [at for at in unknown if not (_is_annotation(table.names[at]) or at in judged or at == owners.place)]
    places = list(dict.fromkeys([*positions.values(), *scopes, *owners.others, *judged, *unfamiliar]))
    has_rows = False
    for rows in table.columns(places, max(positions[field] for field in required) + 1):
        cells = dict(zip(places, rows.columns, strict=True))
        fields = {field: cells[at] for field, at in positions.items()}
        owners.check(fields.get("sample"), {at: cells[at] for at in owners.others})
        if "sample" not in fields:
            fields["sample"] = pa.repeat(sample, len(rows.lines))
        denials = _denials({at: cells[at] for at in unfamiliar})
        _refuse_unclear_absence(table, denials, rows.lines)
        if ruling := {at: cells[at] for at in judged} | denials:
            fields["verdict"] = _verdicts(table, ruling, fields["sample"], rows.lines)
        highest = _frequencies([cells[at] for at in scopes], scopes.values()) if scopes else None
        has_rows = True
        yield _with_counted_reads(RawCalls(fields, rows.lines, frequencies=highest))
    if sample and not has_rows:
        yield RawCalls.without_rows((sample,))


def _may_rule_out(column: str) -> bool:
    key = name_key(column)
    return (has_verdicts(column) and key not in _HARMLESS) or bool(_OF_CURATORS.fullmatch(key))


@lru_cache(maxsize=1 << 12)
def _is_annotation(column: str) -> bool:
    key = name_key(column)
    return key in _HARMLESS or bool(_ANNOTATION.search(key)) or is_harmless(column) or names_owner(column)


def _denials(columns: Mapping[int, pa.Array]) -> dict[int, pa.Array]:
    """The columns in which some cell begins with words that rule its row out, with their other cells blank."""
    distinct = pa.concat_arrays([pa.array([], pa.string()), *(cells.unique() for cells in columns.values())])
    worded = distinct.filter(pc.match_substring_regex(distinct, _OPENING_WORDS)).unique().to_pylist()
    if not (denying := [cell for cell in worded if _rules_out(re.split("[;,.:/(]", cell, maxsplit=1)[0])]):
        return {}
    denies = {at: pc.is_in(cells, pa.array(denying)) for at, cells in columns.items()}
    return {at: pc.if_else(rows, columns[at], "") for at, rows in denies.items() if rows.true_count}


def _refuse_unclear_absence(table: Table, denials: Mapping[int, pa.Array], lines: NDArray[np.int64]) -> None:
    """Under an unfamiliar name, "not detected" may be said of the tumour, or of its patient's blood."""
    for at, cells in denials.items():
        for row in np.flatnonzero(pc.match_substring(cells, "detected", ignore_case=True))[:1]:
            raise InputError(
                f"{table.path}, line {lines[row]}: the column {table.names[at][:80]!r} says 'not detected'. If that is "
                "of this tumour, rename the column 'result'. If it is of another specimen or test, remove the column."
            )


@lru_cache(maxsize=1 << 12)
def _rules_out(words: str) -> bool:
    return _PLAIN_DENIAL.fullmatch(name_key(words)) is not None


def _verdicts(table: Table, columns: Mapping[int, pa.Array], samples: pa.Array, lines: NDArray[np.int64]) -> pa.Array:
    """Each row's reason to be left out by columns such as "detected" or "origin", which no format of mutations has."""
    cells = pd.DataFrame(
        {at: column.to_numpy(zero_copy_only=False) for at, column in columns.items()}, lines, dtype=object
    )
    said = verdicts(cells.set_axis([table.names[at] for at in columns], axis=1), samples.to_pandas())
    said.require_no_doubt(table.path)
    return pa.array(said.reasons, pa.string())


def _frequencies(columns: Sequence[pa.Array], scopes: Iterable[int]) -> NDArray[np.float64]:
    highest = np.zeros((len(columns[0]), 2))
    for cells, scope in zip(columns, scopes, strict=True):
        highest[:, scope] = np.maximum(highest[:, scope], frequencies(cells))
    return highest


def _with_counted_reads(raw: RawCalls) -> RawCalls:
    """Some tables write 0 for every count that they lack, so a count holds only beside other reads."""
    if "reads" not in raw.fields:
        return raw
    is_counted = (read_counts(raw, "other_reads") > 0) | (read_counts(raw, "depth") > 0)
    return replace(raw, fields={**raw.fields, "reads": pc.if_else(is_counted, raw.fields["reads"], "")})


def without_hidden_failures(
    raws: Iterable[RawCalls], head: str, path: str, waived: frozenset[str]
) -> Iterator[RawCalls]:
    """The rows of a table that starts with `head`, unless some may have failed a filter and cannot be told.

    AS_FilterStatus is no substitute for FILTER, since it lacks the filters of a whole site, such as `germline`. But a
    row in which every allele failed shows that the failures were kept, even if the comments are gone.
    """
    is_in_doubt = not is_waived(UNFILTERED, waived) and not _FAILURES_REMOVED.search(head)
    had_filters = _SIGNATURE.search(head) and _HAD_FILTERS.search(head)
    for raw in raws:
        if is_in_doubt and len(raw.lines) and "filter" not in raw.fields:
            statuses = raw.fields["allele_filter"].unique().to_pylist() if "allele_filter" in raw.fields else ()
            if had_filters or any(fails_every_allele(status, waived) for status in statuses):
                raise InputError(
                    f"{path} still holds the variants that failed the caller's filters, and has no FILTER column to "
                    "tell them by. Run Funcotator with --remove-filtered-variants true, or give its VCF. "
                    f"If you have filtered it in another way, pass --waive-filter {UNFILTERED}."
                )
        yield raw


def read_icgc(table: Table, hints: Hints) -> Iterator[RawCalls]:
    """The rows of an ICGC table, which places an insertion on the base after it."""
    for raw in call_columns(table, ICGC_COLUMNS, hints):
        fields = dict(raw.fields)
        if "protein_change" in fields:
            fields["protein_change"] = pc.replace_substring_regex(fields["protein_change"], r"^([A-Z*]+\d)", r"p.\1")
        yield replace(raw, fields=fields, inserts_before=True)


def read_xena(table: Table, hints: Hints) -> Iterator[RawCalls]:
    """The rows of a Xena mutation table."""
    return call_columns(table, XENA_COLUMNS, hints)


def read_sigprofiler(table: Table, hints: Hints) -> Iterator[RawCalls]:
    """The rows of SigProfiler's text input, which names no genes."""
    return call_columns(table, SIGPROFILER_COLUMNS, hints)
