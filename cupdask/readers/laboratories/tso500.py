"""The whole CombinedVariantOutput of Illumina's TruSight Oncology 500, which is a table in bracketed sections.

With its TMB trace, the small variants are a panel's file of mutations, which `mutations/tso500.py` reads. Without it,
nothing tells the inherited ones from the tumour's, and only hot spots count.
"""

import csv
import math
import re
from collections.abc import Iterator

from cupdask.evidence.ledger import INCOMPLETE
from cupdask.readers.findings import markers
from cupdask.readers.laboratories.documents import Document, cut_short, several_patients, unknown_version
from cupdask.readers.laboratories.report import NOT_READ, LabReport, SmallVariant
from cupdask.readers.mutations.somatic import read_count
from cupdask.readers.qualifiers import FAILED
from cupdask.readers.text.cells import is_missing, name_key, number
from cupdask.readers.tso500 import Rows, bracketed_sections, failed_checks, require_last_chromosomes, trace_file
from cupdask.readers.vocabulary import AMPLIFICATION, LOSS

_KNOWN = "the CombinedVariantOutput as TruSight Oncology 500's software of version 1 or 2 writes it"
# Sections and columns are spelt as `name_key` spells them.
_COLUMNS = {
    "smallvariants": ("gene", "chromosome", "genomicposition", "pdotnotation"),
    "geneamplifications": ("gene", "foldchange"),
    "copynumbervariants": ("gene", "foldchange"),
    "splicevariants": ("gene", "affectedexon"),
    "fusions": ("genepair",),
    "dnafusions": ("genepair",),  # of the assay for plasma
}
_OF_VALUES = ("analysisdetails", "tmb", "msi")
_OF_A_VARIANT = ("gene", "pdotnotation", "cdotnotation", "consequences")
_WITHOUT_FINDINGS = (*_OF_VALUES, "sequencingrundetails", "gis")
_UNUSED = re.compile("exonlevelcnvs|largerearrangements|.*lossofheterozygosity")
_SKIPPED_EXONS = {"MET": "14", "EGFR": "2-7"}
_EXONS = re.compile(r"\d+(-\d+)?")
# The file gives no verdict on MSI. DRAGEN's guide ("MSI Panel Considerations") asks for 40 usable sites. MSIsensor's
# README gives the assay's cutoff as 20% of unstable sites, but laboratories set their own, from 10% up.
_FEWEST_SITES, _STABLE_BELOW, _UNSTABLE_FROM = 40, 10, 20


def recognises(document: Document) -> bool:
    """Whether the file has the title above its first section."""
    return "combinedvariantoutput" in name_key(document.head[:1000].partition("[")[0])


def read(document: Document) -> LabReport:
    """The report, without the parts that failed quality control.

    Its DNA has also failed if it has neither a variant nor a stretch that was covered well enough for TMB.
    """
    sections = _sections(document.text())
    values = {name_key(row[0]): row[1].strip() for name in _OF_VALUES for row in sections.get(name, ())}
    variants, failed = list(_rows(sections, "smallvariants")), failed_checks(document.path, document.head)
    require_last_chromosomes([row["chromosome"] for row in variants], document.path)
    n_in_burden = number(values.get("numberofpassingeligiblevariants", ""))
    has_variants, sample = bool(variants), values.get("dnasampleid", values.get("sampleid"))
    is_liquid = "ctdna" in name_key(document.head.partition("[")[0])
    report = LabReport(assay="TSO500", has_dna=has_variants or sample is None or not is_missing(sample))
    report.set_site("", is_liquid)
    is_uncovered = not has_variants and not number(values.get("codingregionsizeinmegabases", "")) > 0
    report.failed = (failed.dna or is_uncovered) if report.has_dna else failed.rna
    report.has_all_mutations = has_variants and not report.failed and bool(trace_file(document.path, document.head))
    for name, has_failed in (
        ("Fewer small variants than the TMB counts", len(variants) < n_in_burden),
        ("Quality control of RNA", failed.rna),
        ("Quality control of copy number", failed.copy_number),
        ("Quality control of fusions", failed.dna_fusions),
        ("A step of the analysis failed", failed.analysis_steps),
    ):
        report.leave_out(INCOMPLETE, int(has_failed), name)

    for row in () if report.has_all_mutations else variants:
        gene, protein, cdna, effect = (row.get(name, "") for name in _OF_A_VARIANT)
        place = f"{row['chromosome']}:{read_count(row['genomicposition'])}"
        fraction = number(share := row.get("allelefrequency", "")) / (100 if share.endswith("%") else 1)
        report.add_unfiltered_variant(SmallVariant(gene, protein, cdna, effect, place, fraction))
    for row in *_rows(sections, "geneamplifications"), *_rows(sections, "copynumbervariants"):
        fold = number(row["foldchange"])
        event = "" if math.isnan(fold) else LOSS if fold < 1 else AMPLIFICATION
        report.add_copy_number(row["gene"], event, FAILED * failed.copy_number, fold=row["foldchange"])
    for row in _rows(sections, "splicevariants"):
        exons, skipped = row["affectedexon"].partition("/")[0], _SKIPPED_EXONS.get(row["gene"].upper())  # as in 14/21
        if skipped and not is_missing(exons) and not _EXONS.fullmatch(exons):
            report.not_understood("its exons are no numbers, as when a spreadsheet makes a date of 2-7", row["gene"])
        else:
            report.add_isoform(row["gene"], exons == skipped, FAILED * failed.rna)
    for section, has_failed in (("fusions", failed.rna), ("dnafusions", failed.dna_fusions)):
        for row in _rows(sections, section):
            report.add_joined_fusion(row["genepair"], FAILED * has_failed)
    for name, (_, *rows) in sections.items():
        if _UNUSED.fullmatch(name):
            report.leave_out(NOT_READ, sum(not is_missing(row[1].strip()) for row in rows))
        elif name not in (*_COLUMNS, *_WITHOUT_FINDINGS) and not all(is_missing(row[0].strip()) for row in rows):
            raise unknown_version(_KNOWN)
    _add_markers(report, values, failed.msi)
    return report


def _sections(text: str) -> dict[str, Rows]:
    """Each section's rows, unless the file is cut or joined to another."""
    try:
        in_order = bracketed_sections(text)
    except csv.Error:
        raise cut_short() from None
    if len(sections := dict(in_order)) < len(in_order):
        raise several_patients()
    variants = sections.get("smallvariants", [])  # which come last, and have the row NA if there are none
    if len(variants) < 2 or not all(sections.values()):
        raise cut_short()
    rows = in_order[-1][1]
    if not text.endswith("\n") and len(rows[-1]) < len(list(filter(str.strip, rows[0]))) and rows[-1][0] != "NA":
        raise cut_short()
    return sections


def _rows(sections: dict[str, Rows], section: str) -> Iterator[dict[str, str]]:
    """The rows of a section that is a table, if the file has it, by their columns' names."""
    rows = (list(map(str.strip, row)) for row in sections.get(section, ()))
    header = next(rows, [])
    names = [name_key(name) for name in header]
    for row in rows:
        if row != header and not all(map(is_missing, row)):
            if not set(names).issuperset(_COLUMNS[section]):
                raise unknown_version(_KNOWN)
            yield dict(zip(names, row + [""] * len(names), strict=False))


def _add_markers(report: LabReport, values: dict[str, str], msi_failed: bool) -> None:
    report.add_burden(values.get("totaltmb", ""))
    unstable = number(values.get("percentunstablemsisites", values.get("percentunstablesites", "")))
    has_few_sites = number(values.get("usablemsisites", "")) < _FEWEST_SITES
    if msi_failed or has_few_sites or _STABLE_BELOW <= unstable < _UNSTABLE_FROM:
        report.leave_out(markers.UNCLEAR, name="MSI")
    elif not math.isnan(unstable):
        report.add_marker("MSI", "high" if unstable >= _UNSTABLE_FROM else "stable")
