"""Caris' XML and JSON, which share their names. Most rows are of genes in which nothing was found.

The layout is known only from other parsers, so a result in new words refuses the report.
"""

import re

from cupdask.evidence.ledger import GERMLINE
from cupdask.readers.findings import words
from cupdask.readers.laboratories.documents import Document, Node, several_patients, unknown_version
from cupdask.readers.laboratories.report import NOT_READ, OLDEST, LabReport, SmallVariant, one_of
from cupdask.readers.qualifiers import BENIGN, EQUIVOCAL, NOT_DETECTED, NOT_REPORTED, denial
from cupdask.readers.text.cells import name_key, number
from cupdask.readers.vocabulary import AMPLIFICATION, LOSS

_OUTLINE = ("testDetails", "patientInformation")
# Patterns are of results as `name_key` spells them.
_REASONS = {
    NOT_DETECTED: "wildtype|notdetected|notamplified|^negative$|^no(pathogenic)?(variant|mutation|fusion)s?detected",
    words.NO_RESULT: "indeterminate|insufficient|notsufficient|^qns$|noresult|fail|lowcoverage|notperformed",
    EQUIVOCAL: "intermediate|equivocal",
    BENIGN: "benign",
    GERMLINE: "riskallele",
    NOT_REPORTED: "unclassified(fusion|isoform)|(fusion|isoform)unclassified",
}
_COUNTED = {
    "genomicAlteration": re.compile(
        "(mutated)?(likely|presumed)?(pathogenic|unclassified|(variantof)?un(certain|known)significance)(variant)?"
    ),
    "copyNumberAlteration": re.compile("amplified|deleted|deletiondetected"),
    "translocation": re.compile("(fusion|varianttranscript)detected|(likely)?pathogenic(fusion|isoform)"),
}
_ISOFORMS = {"MET": "^c?met", "EGFR": "^egfrviii", "AR": "^arv7"}
_SOURCES = ("", "somatic", "unknown", "tumor")
_ASSAYS = {"Caris Assure": "assure", "Caris exome": "exome", "Caris 592": "592"}


def recognises(document: Document) -> bool:
    """Whether the file has Caris' outline, under any root."""
    return bool(_reports(document.tree))


def read(document: Document) -> LabReport:
    """The report. It has failed if no gene that was sequenced has a result."""
    top, *others = _reports(document.tree)
    if others or len(top.all("patientInformation")) > 1:
        raise several_patients()
    results = top.all("tests/testResults")
    records = [(kind, record) for one in results for kind in one.names for record in one.all(kind)]
    n_anywhere = sum(1 for kind in _COUNTED for _ in top.within(kind, 3))
    if not top.has("tests") or n_anywhere > sum(kind in _COUNTED for kind, _ in records):
        raise unknown_version("its XML or JSON with tests and their testResults")
    report, variants = LabReport(), [record for kind, record in records if kind == "genomicAlteration"]
    _add_details(report, top, variants)
    report.has_dna = bool(variants)
    report.failed = not records or (
        report.has_dna and all(one_of(_REASONS, one.text("result")) == words.NO_RESULT for one in variants)
    )
    for kind, record in records:
        if kind in _COUNTED:
            _add_row(report, kind, record)
        elif kind == "tumorMutationBurden":
            report.add_burden(record.text("mutationBurdenScore"), record.text("mutationBurdenCall"))
        elif kind == "microsatelliteInstability":
            report.add_marker("MSI", record.text("msiCall"))
        else:
            report.leave_out(words.STAIN if kind == "expressionAlteration" else NOT_READ)
    return report


def _reports(tree: Node) -> list[Node]:
    tops = [tree, *(child for name in tree.names for child in tree.all(name))]
    return [top for top in tops if top.has(*_OUTLINE)]


def _add_details(report: LabReport, top: Node, variants: list[Node]) -> None:
    specimen = top.first("specimenInformation/tumorSpecimenInformation")
    dates = (
        *map(specimen.text, ("specimenCollectionDate", "specimenReceivedDate")),
        top.text("testDetails/receivedDate"),
    )
    report.set_patient(top.text("patientInformation/gender"), top.text("patientInformation/dob"), *dates)
    report.add_record_number("Caris", top.text("patientInformation/mrn"))
    if not report.age and re.fullmatch(r"1?\d?\d", stated := specimen.text("patientAgeatCollection")):
        report.age = stated if int(stated) <= OLDEST else ""
    names = [one.text("labSpecific/NGSPanelName") for one in variants[:1]]
    names += [test.text("testName") for test in top.all("tests") if test.all("testResults/genomicAlteration")]
    report.assay = one_of(_ASSAYS, " ".join(names), "Caris")
    report.set_site(specimen.text("specimenSite"), is_liquid=report.assay == "Caris Assure")


def _add_row(report: LabReport, kind: str, row: Node) -> None:
    gene, result, source = row.text("gene", "biomarkerName"), row.text("result"), row.text("genomicSource")
    reason = one_of(_REASONS, result)
    if reason in (NOT_DETECTED, words.NO_RESULT):
        report.leave_out(reason)
        return
    reason = denial(source) or denial(row.text("variantSource")) or reason
    if not reason and not (_COUNTED[kind].fullmatch(name_key(result)) and name_key(source) in _SOURCES):
        report.not_understood("its result or its source is in unknown words", gene)
    elif kind == "copyNumberAlteration":
        report.add_copy_number(gene, LOSS if "delet" in result.lower() else AMPLIFICATION, reason)
    elif kind == "genomicAlteration":
        start = row.text("alterationDetails/transcriptAlterationDetails/transcriptStartPosition")
        protein, cdna, effect = map(row.text, ("hgvsProteinChange", "hgvsCodingChange", "molecularConsequence"))
        fraction = number(row.text("alleleFrequencyInformation/alleleFrequency", "plasmaVariantFrequency")) / 100
        place = start and f"{row.text('chromosome')}:{start}"
        report.add_variant(SmallVariant(gene, protein, cdna, effect, place, fraction), reason)
    elif not row.text("gene1", "gene2") and (spliced := one_of(_ISOFORMS, row.text("biomarkerName", "gene"))):
        report.add_isoform(spliced, reason=reason)
    elif list(map(row.text, ("gene1", "exon1", "gene2", "exon2"))) == ["MET", "13", "MET", "15"]:
        report.add_isoform("MET", reason=reason)
    else:
        report.add_fusion(row.text("gene1") or gene, row.text("gene2"), reason)
