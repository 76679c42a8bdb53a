"""The JSON of Hartwig's ORANGE, of versions 3 to 5. Only what it reports is read, which is its likely drivers."""

from cupdask.evidence.ledger import GERMLINE, INCOMPLETE
from cupdask.readers.findings import words
from cupdask.readers.laboratories.documents import Document, Node, unknown_version
from cupdask.readers.laboratories.report import NOT_READ, LabReport, SmallVariant
from cupdask.readers.qualifiers import EQUIVOCAL, NOT_REPORTED
from cupdask.readers.text.cells import number
from cupdask.readers.vocabulary import AMPLIFICATION, EBV, HPV, LOSS

# Each list's names, from the oldest version to the newest.
_VARIANTS = ("reportableSomaticVariants", "somaticVariants")
_COPY_CHANGES = ("reportableSomaticGainsLosses", "reportableSomaticGainsDels", "somaticGainsDels")
_FUSIONS = ("reportableSomaticFusions", "fusions")
_GERMLINE_VARIANTS = ("reportableGermlineVariants", "germlineVariants")
_COPY_EVENTS = {
    **dict.fromkeys(("FULL_GAIN", "PARTIAL_GAIN", "AMP", "PARTIAL_AMP"), AMPLIFICATION),
    **dict.fromkeys(("FULL_LOSS", "PARTIAL_LOSS", "FULL_DEL", "PARTIAL_DEL", "DEL"), LOSS),
}
_ASSAYS = {"WHOLE_GENOME": "genome", "TARGETED": "Hartwig panel"}


def recognises(document: Document) -> bool:
    """Whether the file has the results of PURPLE and LINX."""
    return document.tree.has("purple", "linx", "refGenomeVersion")


def read(document: Document) -> LabReport:
    """The report, which gives no sex, age or site."""
    tree = document.tree
    purple, linx = tree.first("purple"), tree.first("linx")
    statuses = [status.text() for status in purple.all("fit/qc/status")]
    lists = (purple, _VARIANTS), (purple, _COPY_CHANGES), (linx, _FUSIONS)
    has_lists = all(any(map(node.has, names)) for node, names in lists)
    if not (statuses and has_lists and tree.text("refGenomeVersion") in ("V37", "V38")):
        raise unknown_version("ORANGE's JSON of version 3, 4 or 5")
    report = LabReport(assay=_ASSAYS.get(tree.text("experimentType"), ""))
    report.failed = any(status.startswith("FAIL") for status in statuses)
    if "WARN_LOW_PURITY" in statuses:
        report.leave_out(INCOMPLETE, name="Low purity")

    for row in _rows(purple, _VARIANTS):
        report.add_variant(_variant(row), _unreported(row))
    report.leave_out(NOT_REPORTED, sum(not row.is_true("reported") for row in purple.all("allSomaticVariants")))
    report.leave_out(GERMLINE, len(_rows(purple, _GERMLINE_VARIANTS)))
    for row in _rows(purple, _COPY_CHANGES):
        gene, change = row.text("gene", "driver/gene"), row.text("interpretation", "driver/type")
        if change in ("HET_DEL", "LOH"):
            report.add_copy_number(gene, LOSS, words.ONE_COPY_LOST)
        else:
            report.add_copy_number(gene, _COPY_EVENTS.get(change, ""), _unreported(row))
    for row in _rows(linx, _FUSIONS):
        report.add_fusion(row.text("geneStart", "geneUp"), row.text("geneEnd", "geneDown"), _unreported(row))
    for row in linx.all("somaticHomozygousDisruptions"):
        report.add_fusion(row.text("gene"), row.text("gene"))

    report.add_burden(purple.text("characteristics/tumorMutationalBurdenPerMb"))
    status = purple.text("characteristics/microsatelliteStatus")
    report.add_marker("MSI", "high" if status == "MSI" else status)
    for virus in tree.all("virusInterpreter/reportableViruses"):
        if (name := virus.text("interpretation")) not in (HPV, EBV):
            report.leave_out(NOT_READ)
        elif virus.text("driverLikelihood", "driverInterpretation") == "HIGH":
            report.add_marker(name, "positive")
        else:
            report.leave_out(EQUIVOCAL)
    return report


def _rows(node: Node, names: tuple[str, ...]) -> list[Node]:
    return [row for name in names for row in node.all(name)]


def _unreported(row: Node) -> str:
    """The reason to leave out a row that is marked as not reported, as those of version 5 may be."""
    is_unreported = row.text("reported") == "false" or row.text("reportedType") == "NONE"
    return NOT_REPORTED if is_unreported or row.text("driver/reportedStatus") not in ("", "REPORTED") else ""


def _variant(row: Node) -> SmallVariant:
    impact, depth = row.first("canonicalImpact"), number(row.text("tumorDepth/totalReadCount"))
    effects = [impact.text("codingEffect"), *(effect.text().removesuffix("_GENE") for effect in impact.all("effects"))]
    return SmallVariant(
        row.text("gene"),
        impact.text("hgvsProteinImpact"),
        impact.text("hgvsCodingImpact"),
        ",".join(effects),
        f"{row.text('chromosome')}:{row.text('position')}",
        number(row.text("tumorDepth/alleleReadCount")) / (depth or float("nan")),
    )
