"""Foundation Medicine's XML: a `variant-report` for programs, and a `FinalReport` with the patient's details.

Older files have their findings only in the `FinalReport`, in the words of the printed report.
"""

import re

from cupdask.evidence import ledger
from cupdask.readers.findings.alterations import read_finding
from cupdask.readers.laboratories.documents import Document, Node, several_patients, unknown_version
from cupdask.readers.laboratories.report import NOT_READ, LabReport, SmallVariant, one_of
from cupdask.readers.qualifiers import EQUIVOCAL, NOT_DETECTED, denial
from cupdask.readers.text.cells import is_missing, number
from cupdask.readers.vocabulary import AMPLIFICATION, LOSS

_PARTS = ("variant-report", "FinalReport")
_DEPTH_OF_PARTS = 3  # under ResultsReport and ResultsPayload
_LATEST_VERSION = 2
_LISTS = {
    "short-variants": "short-variant",
    "copy-number-alterations": "copy-number-alteration",
    "rearrangements": "rearrangement",
}
_STATUSES = ("", "known", "likely", "unknown")  # the last is a variant of unknown significance
_COPY_EVENTS = {"amplification": AMPLIFICATION, "partial amplification": AMPLIFICATION, "loss": LOSS}
_UNCERTAIN = "VariantProperties/VariantProperty"
_LIQUID = "FoundationOneLiquid"
_ASSAYS = {
    _LIQUID: "liquid|foundationact|monitor|tracker",
    "FoundationOneHeme": "heme",
    "FoundationOneRNA": "^foundationonerna",
    "FoundationOneCDx": "cdx|onedx",
    "FoundationOne": "^foundationone$",
}
_VIRUSES = {"HPV": r"^hpv\d", "EBV": "^(hhv4|ebv)$"}


def recognises(document: Document) -> bool:
    """Whether the file has either of the two parts."""
    return any(any(document.tree.within(part, _DEPTH_OF_PARTS)) for part in _PARTS)


def read(document: Document) -> LabReport:
    """The report, from the `variant-report` if that lists anything."""
    parts = [list(document.tree.within(part, _DEPTH_OF_PARTS)) or [Node()] for part in _PARTS]
    if max(map(len, parts)) > 1:
        raise several_patients()
    (variants,), (final,) = parts
    report, quality = LabReport(), variants.text("quality-control/status").lower()
    _add_details(report, variants, final)
    report.failed = quality not in ("", "pass", "qualified")
    if not report.failed:
        _check_version(variants, final)
    if quality == "qualified":
        report.leave_out(ledger.INCOMPLETE, name="Quality control")

    rows = [(kind, row) for name, kind in _LISTS.items() for row in variants.all(f"{name}/{kind}")]
    for kind, row in rows:
        _add_row(report, kind, row)
    if not rows:
        _add_printed_findings(report, final, with_markers=not variants.first("biomarkers").names)
    report.leave_out(NOT_DETECTED, len(final.all("PertinentNegatives/PertinentNegative")))
    burden = variants.first("biomarkers/tumor-mutation-burden")
    report.add_burden(burden.text("score"), burden.text("status"))
    report.add_marker("MSI", variants.text("biomarkers/microsatellite-instability/status"))
    for organism in variants.all("non-human-content/non-human"):
        if (virus := one_of(_VIRUSES, name := organism.text("organism"))) and organism.text("status") == "present":
            report.add_marker(virus, f"{name.replace('-', '') if virus == 'HPV' else ''} detected")
        else:
            report.leave_out(NOT_READ)
    return report


def _add_details(report: LabReport, variants: Node, final: Node) -> None:
    dates = final.text("PMI/CollDate"), final.text("PMI/ReceivedDate", "Sample/ReceivedDate")
    report.set_patient(final.text("PMI/Gender") or variants.text("gender"), final.text("PMI/DOB"), *dates)
    report.add_record_number("Foundation Medicine", final.text("PMI/MRN"))
    report.assay = one_of(_ASSAYS, final.text("Sample/TestType") or variants.text("test-type"), "Foundation Medicine")
    report.has_dna = report.assay != "FoundationOneRNA"
    report.set_site(final.text("PMI/SpecSite"), is_liquid=report.assay == _LIQUID)


def _check_version(variants: Node, final: Node) -> None:
    """A file names its version in that of its schema, if at all."""
    schema = re.search(r"variant-report-external-(\d{1,9})", variants.text("xsi:schemaLocation"))
    has_lists = variants.has("short-variants") or final.has("Genes")
    others = [f"{name}/{other}" for name, kind in _LISTS.items() for other in {*variants.first(name).names} - {kind}]
    has_other_rows = any(variants.first(path).names for path in others)
    if (schema and int(schema[1]) > _LATEST_VERSION) or not has_lists or has_other_rows:
        raise unknown_version(f"its XML with a variant-report of version {_LATEST_VERSION}")


def _add_row(report: LabReport, kind: str, row: Node) -> None:
    gene, status = row.text("gene", "targeted-gene", "target-gene"), row.text("status").lower()
    reason, change = denial(status) or EQUIVOCAL * row.is_true("equivocal"), row.text("type").lower()
    if status not in _STATUSES and not reason:
        report.not_understood("its status is not known, likely or unknown", gene)
    elif kind == "short-variant":
        protein, cdna, effect, place = map(row.text, ("protein-effect", "cds-effect", "functional-effect", "position"))
        effect = effect.replace("nonframeshift", "in_frame")
        report.add_variant(SmallVariant(gene, protein, cdna, effect, place, _fraction(row)), reason)
    elif kind == "copy-number-alteration":
        if change in _COPY_EVENTS or reason:
            report.add_copy_number(gene, _COPY_EVENTS.get(change, ""), reason, row.text("copy-number"))
        else:
            report.not_understood("it is neither an amplification nor a loss", gene)
    elif not is_missing(partner := row.text("other-gene")):
        report.add_fusion(gene, partner, reason)
    elif change == "truncation":
        report.add_line(f"{gene} truncation", reason)
    else:
        report.add_fusion(gene, gene if change in ("deletion", "duplication") else "", reason)


def _fraction(row: Node) -> float:
    stated = row.text("allele-fraction")
    return number(stated) if stated else number(row.text("percent-reads")) / 100


def _add_printed_findings(report: LabReport, final: Node, with_markers: bool) -> None:
    """An alteration such as "E545K, H1047R" has a property for each of its changes."""
    rows = []
    for of_gene in final.all("Genes/Gene"):
        for alteration in of_gene.all("Alterations/Alteration"):
            for change in alteration.all("AlterationProperties/AlterationProperty") or [alteration]:
                name = change.text("name") or alteration.text("Name")
                rows.append((of_gene.text("Name"), name, change))
    rows += [(row.text("geneName"), row.text("variantName"), row) for row in final.all(_UNCERTAIN)]
    for gene, name, row in rows:
        if marker := one_of({"TMB": "burden", "MSI": "microsatellite"}, gene):
            report.add_marker(marker, name * with_markers)
        elif " " in gene.partition("(")[0].strip():  # a score, such as "Tumor Fraction"
            report.leave_out(NOT_READ)
        else:
            if gene == "CDKN2A/B" and read_finding(f"{gene} {name}").fault:  # a change that names no protein is p16's
                gene = "CDKN2A"
            reason = EQUIVOCAL * row.is_true("isEquivocal")
            report.add_line(f"{gene} {name}", reason, number(row.text("dnaFraction")) / 100)
