"""Ion Reporter's VCF of an Oncomine assay, which also has copy number, fusions and controls.

There is no normal, and most of the alleles that it calls are inherited. Thousands of other rows are hot spots at which
nothing was found.
"""

import re
from collections.abc import Mapping
from io import StringIO

from cupdask.evidence import ledger
from cupdask.readers.findings import words
from cupdask.readers.laboratories.documents import Document, cut_short, several_patients, unknown_version
from cupdask.readers.laboratories.report import NOT_READ, LabReport, SmallVariant, one_of
from cupdask.readers.mutations import filters, vcf
from cupdask.readers.mutations.somatic import Genotype
from cupdask.readers.mutations.vcf_annotators import ion_reporter_entries
from cupdask.readers.qualifiers import FAILED, NOT_DETECTED
from cupdask.readers.text.cells import number
from cupdask.readers.vocabulary import AMPLIFICATION, LOSS

_SIGNATURE = re.compile("^##(IonReporterExportVersion|OncomineVariantAnnotationToolVersion)=", re.M)
_DRIVER = "oncomineVariantClass"
_COPY_EVENTS = {"Amplification": AMPLIFICATION, "GAIN": AMPLIFICATION, "Deletion": LOSS, "LOSS": LOSS}
_COPY_FILTERS = frozenset(("GAIN", "LOSS"))
_OF_RNA = ("Fusion", "RNAExonVariant")
_KNOWN_ISOFORMS = re.compile(r"(MET-MET\.M13M15|EGFR-EGFR\.E1E8)(?!\d)")
_MOST_UNCALLED = 0.9  # of the sites
_LIQUID = "Oncomine cell-free"
_ASSAYS = {
    _LIQUID: "cfdna|cftna|cellfree|liquid",
    "Oncomine Comprehensive Plus": "comprehensive(assay)?plus|ocaplus",
    "Oncomine Comprehensive v3": "comprehensive(assay)?v3|ocav3",
    "Oncomine Comprehensive": "comprehensive",
    "Oncomine Focus": "focus",
    "Oncomine Precision": "precision|^opa",
}


def recognises(document: Document) -> bool:
    """Whether the file is a VCF that Ion Reporter has signed."""
    return document.head.startswith("##") and _SIGNATURE.search(document.head) is not None


def read(document: Document) -> LabReport:
    """The report. It has failed if hardly a site of the DNA could be called or, with RNA alone, if that failed."""
    text = document.text()
    if "\n#CHROM" not in text or vcf.stops_within_record(text):
        raise cut_short()
    lines = StringIO(text)
    meta, columns, _ = vcf.read_head(lines, "the file")
    header = dict(line[2:].strip().partition("=")[::2] for line in meta)
    if len(columns) > 10:
        raise several_patients()
    if len(columns) < 10 or not header.get("fileformat", "").startswith("VCFv4") or "FUNC=" not in text:
        raise unknown_version("Ion Reporter's annotated VCF, of version 4, with one sample's genotypes")
    report = LabReport(assay=one_of(_ASSAYS, header.get("IonReporterWorkflowName", ""), "Oncomine"))
    report.set_patient(header.get("sampleGender", ""))
    report.set_site("", is_liquid=report.assay == _LIQUID)
    rna_quality = header.get("FusionSampleQC", "").upper()
    rna_failed = rna_quality.startswith("FAIL")

    n_uncalled = n_called = n_unchanged = 0
    for line in filter(str.strip, lines):
        cells = line.rstrip().split("\t")
        if len(cells) != len(columns):
            raise cut_short()
        if cells[4].startswith("<") or "SVTYPE=" in cells[7]:
            _add_structural(report, cells, rna_failed)
        elif cells[6] == "PASS" and cells[9].startswith("0/0"):
            n_unchanged += 1
        elif filters.fails(cells[6], frozenset()) or cells[9].startswith("./."):
            n_uncalled += 1
        else:
            n_called += 1
            _add_alleles(report, cells)
    # An export that keeps the unchanged hot spots is unfiltered, so it also has a row for each fusion that was sought.
    if n_unchanged and rna_quality.startswith("PASS") and not any(f"SVTYPE={kind}" in text for kind in _OF_RNA):
        raise cut_short()
    report.leave_out(words.NO_RESULT, n_uncalled)
    report.leave_out(NOT_DETECTED, n_unchanged)
    n_sites = n_uncalled + n_called + n_unchanged
    report.has_dna = n_sites > 0
    report.failed = n_uncalled > _MOST_UNCALLED * n_sites if n_sites else rna_failed
    if rna_failed:
        report.leave_out(ledger.INCOMPLETE, name="Quality control of RNA")
    report.add_burden(header.get("TMBMutationsPerMb", ""))
    report.add_marker("MSI", header.get("MSIStatus", ""))
    return report


def _add_alleles(report: LabReport, cells: list[str]) -> None:
    """Add the alleles that the genotype has, each with its own entry of FUNC."""
    chromosome, position, _, ref, alternates, _, _, info = cells[:8]
    alleles, entries = [ref, *alternates.split(",")], ion_reporter_entries(info)
    try:
        supports = {at: vcf.tumour_support("", "", cells[8:], 0, (), alleles, at) for at in range(1, len(alleles))}
    except ValueError:
        raise cut_short() from None
    carried = {at: support for at, support in supports.items() if support.genotype == Genotype.CARRIES}
    if not carried:
        report.leave_out(NOT_DETECTED)
    for at, support in carried.items():
        of_allele = [
            one for one in entries if len(alleles) == 2 or alleles[at] == one.get("origAlt", one.get("normalizedAlt"))
        ]
        entry = max(of_allele, key=lambda one: (_DRIVER in one, "protein" in one), default={})
        variant = SmallVariant(
            entry.get("gene", ""),
            entry.get("protein", ""),
            entry.get("coding", ""),
            f"{entry.get('function', '')},{entry.get('location', '')}",
            f"{chromosome}:{entry.get('normalizedPos', position)}",
            number(support.fraction or vcf.value_of_allele(_fields(info), "AF", alleles, at)),
        )
        report.add_unfiltered_variant(variant, is_driver=bool(entry.get(_DRIVER)))


def _add_structural(report: LabReport, cells: list[str], rna_failed: bool) -> None:
    name, failed, info = cells[2], cells[6], _fields(cells[7])
    entries = ion_reporter_entries(cells[7])
    driver = next((entry for entry in entries if entry.get(_DRIVER)), {})
    has_failed = filters.fails(failed, _COPY_FILTERS)
    if cells[4] == "<CNV>":
        event = _COPY_EVENTS.get(driver.get(_DRIVER, "")) or _COPY_EVENTS.get(failed)
        copies = dict(zip(cells[8].split(":"), cells[9].split(":"), strict=False)).get("CN", "")
        if has_failed or not event:
            report.leave_out(words.NO_RESULT if has_failed else NOT_DETECTED)
        else:
            report.add_copy_number((driver or next(iter(entries), {})).get("gene", name), event, copies=copies)
    elif info.get("SVTYPE") not in _OF_RNA:
        report.leave_out(NOT_READ)
    elif failed != "PASS" or info.get("READ_COUNT") == "0":
        report.leave_out(NOT_DETECTED)
    else:
        pair, reason = re.sub(r"\..*|_[12]$", "", name), FAILED * rna_failed
        gene = pair[: len(pair) // 2]
        is_known = bool(_KNOWN_ISOFORMS.match(name))
        # Assays within one gene include controls for its usual transcript.
        if is_known or (not driver and (pair == f"{gene}-{gene}" or "-" not in pair)):
            report.add_isoform(gene, is_known, reason)
        else:
            report.add_joined_fusion(pair, reason)


def _fields(info: str) -> Mapping[str, str]:
    return dict(field.partition("=")[::2] for field in info.split(";"))
