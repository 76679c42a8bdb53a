"""Tempus' JSON, of versions 1 to 3. Its layout is known only from other parsers, so whatever is new is refused."""

import re
from collections.abc import Iterator

from cupdask.evidence.ledger import GERMLINE
from cupdask.readers.laboratories.documents import Document, Node, unknown_version
from cupdask.readers.laboratories.report import LabReport, SmallVariant, one_of
from cupdask.readers.qualifiers import denial
from cupdask.readers.text.cells import name_key, number
from cupdask.readers.vocabulary import AMPLIFICATION, LOSS

_KNOWN = "its JSON of schema version 1, 2 or 3"
_BY_GENE = "somaticPotentiallyActionableMutations"
_LISTS = {  # of versions 1 and 2, each with the type of its rows if they have only one
    "somaticBiologicallyRelevantVariants": "",
    "somaticVariantsOfUnknownSignificance": "",
    "somaticPotentiallyActionableCopyNumberVariants": "cnvs",
    "fusionVariants": "fusions",
}
_GROUPS = ("potentiallyActionable", "biologicallyRelevant", "unknownSignificance")  # of version 3
_GERMLINE_GROUPS = ("pathogenic", "likelyPathogenic", "riskAllele")
_TYPES = ("", "snvIndels", "cnvs", "fusions", "isoforms")
_SOURCES = ("", "somatic", "genomicvariant")  # the last is of a test without a normal
_COPY_EVENTS = {AMPLIFICATION: "copynumbergain|amplification", LOSS: "copynumberloss|^deletion$"}
_TEST = re.compile(r"X([TFEOR])(?![A-Z])(?:\W?V(\d))?")

Row = tuple[str, str, Node]
"""A variant's type, its gene, and the variant."""


def recognises(document: Document) -> bool:
    """Whether the file has Tempus' outline, of whatever version."""
    tree = document.tree
    return tree.has("order", "patient", "specimens") and any(map(tree.has, ("metadata", "results", "genomicVariants")))


def read(document: Document) -> LabReport:
    """The report. One whose status says QNS, for "quantity not sufficient", has failed."""
    tree, report = document.tree, LabReport()
    _add_details(report, tree)
    status = tree.text("report/workflow/reportStatus").lower()
    report.failed = bool(re.search("qns|fail|cancel", status))
    version = tree.text("metadata/schemaVersion").lstrip("vV").partition(".")[0]
    if version not in ("1", "2", "3"):
        raise unknown_version(_KNOWN)
    if report.failed:
        return report
    results = tree.first("genomicVariants" if version == "3" else "results")
    for row in _grouped_rows(report, results) if version == "3" else _listed_rows(report, results):
        _add_row(report, *row)
    report.add_burden(results.text("tumorMutationalBurden/tmb", "tumorMutationalBurden"))
    instability = "microsatelliteInstability/status"
    report.add_marker("MSI", results.text("msiStatus", instability) or tree.text(instability))
    return report


def _add_details(report: LabReport, tree: Node) -> None:
    tumours = [one for one in tree.all("specimens") if one.text("sampleCategory").lower() in ("tumor", "heme")]
    tumour = tumours[0] if len(tumours) == 1 else Node()
    dates = tumour.text("collectionDate"), tumour.text("receiptDate"), tree.text("report/signoutDate")
    report.set_patient(tree.text("patient/sex"), tree.text("patient/dateOfBirth", "patient/DoB"), *dates)
    report.add_record_number("Tempus", tree.text("patient/tempusId"))
    test = _TEST.match(tree.text("order/test/code").upper())
    report.assay = f"Tempus x{test[1]}{f'.v{test[2]}' if test[2] else ''}" if test else "Tempus"
    report.has_dna = tree.text("report/workflow/reportType").upper() != "RNA"
    report.set_site(tumour.text("sampleSite", "primarySampleSite"), is_liquid=bool(test and test[1] == "F"))


def _listed_rows(report: LabReport, results: Node) -> Iterator[Row]:
    known = {_BY_GENE, *_LISTS}
    if known.isdisjoint(results.names) and report.has_dna:
        raise unknown_version(_KNOWN)
    for name in results.names:
        if name.startswith("inherited"):  # a list, an object with a list, or a sentence
            rows = results.all(f"{name}/values") or results.all(name)
            report.leave_out(GERMLINE, sum(row.has("gene") for row in rows))
        elif name not in known and re.search("^somatic|Variants$|Mutations$", name) and results.all(name):
            raise unknown_version(_KNOWN)
    for gene in results.all(_BY_GENE):
        yield from (("", gene.text("gene"), row) for row in gene.all("variants") or [gene])
    for name, kind in _LISTS.items():
        yield from ((kind, row.text("gene"), row) for row in results.all(name))


def _grouped_rows(report: LabReport, results: Node) -> Iterator[Row]:
    groups = [group for name in _GROUPS for group in results.all(name)]
    if not all(group.has("variants") for group in groups) or (report.has_dna and not groups):
        raise unknown_version(_KNOWN)
    for name in results.names:
        for of_type in results.all(f"{name}/variants"):
            rows = of_type.all("variantDetails")
            if reason := GERMLINE if name in _GERMLINE_GROUPS else denial(name):  # such as pertinent negatives
                report.leave_out(reason, len(rows))
            elif name in _GROUPS and of_type.has("variantDetails"):
                yield from ((of_type.text("variantType"), row.text("gene"), row) for row in rows)
            else:
                raise unknown_version(_KNOWN)


def _add_row(report: LabReport, kind: str, gene: str, row: Node) -> None:
    """A row of no stated `kind` shows by its fields what it is."""
    source, description = row.text("genomicSourceClass"), row.text("variantDescription")
    reason, protein, cdna = denial(source), row.text("HGVS.p", "pVar"), row.text("HGVS.c", "cVar")
    copy_event = one_of(_COPY_EVENTS, description) or one_of(_COPY_EVENTS, row.text("variantType"))
    if kind not in _TYPES or (name_key(source) not in _SOURCES and not reason):
        report.not_understood("its type or its source is unknown", gene)
    elif kind == "fusions" or row.text("gene5", "gene3"):
        report.add_fusion(row.text("gene5") or gene, row.text("gene3", "fusedGene"), reason)
    elif kind == "isoforms":
        report.add_isoform(gene, reason=reason)
    elif kind == "cnvs" or (copy_event and not protein and not cdna):
        report.add_copy_number(gene, copy_event, reason, row.text("copyNumber"))
    else:
        place = ":".join(row.text("nucleotideAlteration").split(":")[:2])
        effect = re.sub(r"(?i) - [GL]OF$", "", description).replace("Stop gain", "stop_gained")
        # Tempus reports a change near a splice site only where it takes it to alter splicing.
        effect = "splice_site" if re.match("(?i)splice", effect) else effect
        fraction = number(row.text("allelicFraction")) / 100
        report.add_variant(
            SmallVariant(gene, protein or row.text("mutationEffect"), cdna, effect, place, fraction), reason
        )
