"""A bundle of HL7 FHIR's Genomics Reporting, in JSON or XML. Each variant is an Observation, coded by LOINC."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from cupdask.evidence.ledger import GERMLINE, INCOMPLETE, NO_SITE
from cupdask.readers.clinical.sheet import specimen_of
from cupdask.readers.findings import words
from cupdask.readers.laboratories.documents import Document, Node, several_patients
from cupdask.readers.laboratories.report import LabReport, SmallVariant, one_of
from cupdask.readers.qualifiers import BENIGN, NOT_DETECTED, NOT_REPORTED, denial
from cupdask.readers.text.cells import name_key, number
from cupdask.readers.vocabulary import AMPLIFICATION, LOSS

_VARIANT, _TMB, _MSI = "69548-6", "94076-7", "81695-9"
_GENE, _PROTEIN, _CDNA, _GENOMIC, _POSITION = "48018-6", "48005-3", "48004-6", "81290-9", "81254-5"
_SOURCE, _SIGNIFICANCE, _FRACTION, _COPIES = "48002-0", "53037-8", "81258-6", "82155-3"
_EFFECTS = ("molecular-consequence", "48006-1", "48019-4", "functional-effect")
# The meanings of codes, for the files that give no words beside them.
_ANSWERS = {
    "LA9633-4": "present",
    "LA9634-2": "absent",
    "LA18198-4": "no call",
    "LA11884-6": "indeterminate",
    **dict.fromkeys(("52101004", "10828004", "260373001"), "present"),  # SNOMED's present, positive and detected
    **dict.fromkeys(("2667000", "260385009", "260415000"), "absent"),
    "LA6683-2": "germline",
    "LA18194-3": "likely germline",
    "LA6684-0": "somatic",
    "LA18195-0": "likely somatic",
    "LA18197-6": "unknown genomic origin",
    "LA6675-8": "benign",
    "LA26334-5": "likely benign",
    "LA26203-2": "MSI-H",
    "LA26202-4": "MSI-L",
    "LA14122-8": "stable",
    "SO:0001742": "copy number gain",
    "SO:0001743": "copy number loss",
    "SO:0001565": "gene fusion",
    "BLD": "blood",
}
_COPY_EVENTS = {AMPLIFICATION: "copynumber(gain|increase)|amplification", LOSS: "copynumber(loss|decrease)"}
_FREE_TEXTS = ("valueCodeableConcept/text", "component/valueCodeableConcept/text")
_MOST_REPORTED = 50  # variants of no stated origin
_UNMARKED = ("", "unknown", "unknowngenomicorigin")
_RETRACTED = ("cancelled", "entered-in-error")
_UNFINISHED = ("registered", "partial", "preliminary")
_UNKNOWN_VALUE = "it is not said to be present, absent or without a result"
_ASSAYS = {
    "FoundationOneLiquid": "foundationoneliquid",
    "FoundationOneCDx": "foundationonecdx",
    "TSO500": "tso500|trusightoncology500",
    "Tempus xT": "tempusxt",
    **{f"IMPACT{n_genes}": f"impact{n_genes}" for n_genes in (341, 410, 468, 505)},
}


@dataclass(frozen=True)
class _Resource:
    """An entry of the bundle, with the `references` by which others may point to it."""

    kind: str
    node: Node
    references: frozenset[str]

    def is_coded(self, code: str) -> bool:
        return any(one.text() == code for one in self.node.all("code/coding/code"))

    @cached_property
    def _coded_components(self) -> list[tuple[set[str], Node]]:
        return [({code.text() for code in one.all("code/coding/code")}, one) for one in self.node.all("component")]

    def components(self, *codes: str) -> list[Node]:
        return [component for its_codes, component in self._coded_components if not its_codes.isdisjoint(codes)]

    def value(self, code: str) -> str:
        return next(filter(None, map(_value, self.components(code))), "")

    def hgvs(self, code: str) -> str:
        """A change's code is its HGVS, and its display may be anything."""
        paths = "valueCodeableConcept/coding/code", "valueCodeableConcept/coding/display"
        return next((one.text(*paths) or _value(one) for one in self.components(code)), "")

    def pointed_to(self, path: str) -> set[str]:
        return {one.text() for one in self.node.all(f"{path}/reference")}


def recognises(document: Document) -> bool:
    """Whether the file is a bundle with a variant or a marker."""
    return any(one.is_coded(code) for one in _resources(document.tree) for code in (_VARIANT, _TMB, _MSI))


def read(document: Document) -> LabReport:
    """The report. It has failed if it was cancelled, or if none of its variants could be called."""
    by_kind = defaultdict[str, list[_Resource]](list)
    for resource in _resources(document.tree):
        by_kind[resource.kind].append(resource)
    observations = [one for one in by_kind["Observation"] if one.node.text("status") not in _RETRACTED]
    variants = [one for one in observations if one.is_coded(_VARIANT)]
    subjects = {reference for one in observations for reference in one.pointed_to("subject")}
    patients = [one.references for one in by_kind["Patient"]]
    if len(patients) > 1 or (len(subjects) > 1 and subjects.difference(*patients)):
        raise several_patients()

    report = LabReport(has_dna=bool(variants))
    report.leave_out(NOT_REPORTED, len(by_kind["Observation"]) - len(observations))
    benign = {to for one in observations if _is_benign(one) for to in one.pointed_to("derivedFrom")}
    reasons = [_reason(one) or BENIGN * (_is_benign(one) or not benign.isdisjoint(one.references)) for one in variants]
    counted = [one for one, reason in zip(variants, reasons, strict=True) if not reason]
    # A report lists a few variants. Many of no stated origin are all that was called, inherited ones too.
    is_unfiltered = sum(name_key(one.value(_SOURCE)) in _UNMARKED for one in counted) > _MOST_REPORTED
    for variant, reason in zip(variants, reasons, strict=True):
        _add_row(report, variant, reason, is_unfiltered)
    for one in observations:
        name = one_of({_TMB: "^tumou?rmutation(al)?burden$|^tmb$", _MSI: "^msi(status)?$"}, one.node.text("code/text"))
        if one.is_coded(_TMB) or name == _TMB:
            report.add_burden(_value(one.node), _value(one.node) or _words(one.node.first("interpretation")))
        elif one.is_coded(_MSI) or name == _MSI:
            report.add_marker("MSI", _value(one.node))
    statuses = {one.node.text("status") for one in by_kind["DiagnosticReport"]}
    report.failed = (bool(statuses) and statuses <= {*_RETRACTED}) or {*reasons} == {words.NO_RESULT}
    if statuses.intersection(_UNFINISHED):
        report.leave_out(INCOMPLETE, name="The report is not final")
    _add_details(report, by_kind, counted)
    return report


def _resources(tree: Node) -> list[_Resource]:
    """JSON gives a resource's type as a member, and XML as an element around it."""
    bundle = tree if tree.text("resourceType") == "Bundle" else tree.first("Bundle")
    resources = []
    for entry in bundle.all("entry"):
        node = entry.first("resource")
        if not (kind := node.text("resourceType")):
            kind = next((name for name in node.names if name[0].isupper()), "")
            node = node.first(kind)
        references = {entry.text("fullUrl"), node.text("id") and f"{kind}/{node.text('id')}"} - {""}
        resources.append(_Resource(kind, node, frozenset(references)))
    return resources


def _words(concept: Node) -> str:
    known = (_ANSWERS.get(code.text()) for code in concept.all("coding/code"))
    return next(filter(None, known), "") or concept.text("coding/display", "text", "coding/code")


def _value(node: Node) -> str:
    """A quantity that is only a bound, as in "<5", is none."""
    quantity = node.text("valueQuantity/comparator") + node.text("valueQuantity/value")
    return _words(node.first("valueCodeableConcept")) or quantity or node.text("valueString", "valueInteger")


def _is_benign(observation: _Resource) -> bool:
    return denial(observation.value(_SIGNIFICANCE)) == BENIGN


def _reason(variant: _Resource) -> str:
    """Why a variant does not count, by its own value and origin. Only one that is present can."""
    value = name_key(_value(variant.node))
    if value in ("present", "detected", "positive"):
        return denial(source := variant.value(_SOURCE)) or GERMLINE * bool(re.search("(?i)fetal|de novo", source))
    if reason := denial(value):
        return reason if reason == NOT_DETECTED else words.NO_RESULT
    return words.NO_RESULT if not value and variant.node.has("dataAbsentReason") else _UNKNOWN_VALUE


def _add_row(report: LabReport, variant: _Resource, reason: str, is_unfiltered: bool) -> None:
    genes = [_value(one) for one in variant.components(_GENE)] or [""]
    said = [_value(one) for one in variant.node.all("component")]
    said += [text.text() for path in _FREE_TEXTS for text in variant.node.all(path)]
    protein, cdna, genomic = map(variant.hgvs, (_PROTEIN, _CDNA, _GENOMIC))
    copy_event = next(filter(None, (one_of(_COPY_EVENTS, text) for text in said)), "")
    source, is_small = name_key(variant.value(_SOURCE)), bool(protein or cdna)
    worded = next((text for text in said if re.search("(?i)fusion|::", text) and re.search("[A-Z]{2}", text)), "")
    if reason in (NOT_DETECTED, words.NO_RESULT):
        report.leave_out(reason)
    elif reason == _UNKNOWN_VALUE:
        report.not_understood(reason, genes[0])
    elif not reason and source not in (*_UNMARKED, "somatic", "likelysomatic"):
        report.not_understood("its origin is in unknown words", genes[0])
    elif not is_small and (copy_event or variant.value(_COPIES)):
        for gene in genes:
            report.add_copy_number(gene, copy_event, reason, variant.value(_COPIES))
    elif not is_small and len(genes) == 2:
        report.add_fusion(genes[0], genes[1], reason)
    elif not is_small and worded:
        report.add_line(worded, reason)
    elif not is_small and re.search("(?i)fusion|rearrangement|translocation", " ".join(said)):
        report.add_joined_fusion(genes[0], reason)
    else:
        effect = ",".join(_value(one) for one in variant.components(*_EFFECTS))
        small = SmallVariant(genes[0], protein, cdna, effect, _place(variant, genomic), _fraction(variant))
        if is_unfiltered and source in _UNMARKED and not reason:
            report.add_unfiltered_variant(small)
        else:
            report.add_variant(small, reason)


def _place(variant: _Resource, genomic: str) -> str:
    if parts := re.match(r"(?:NC_0*|chr)?(\w+?)(?:\.\d+)?:g\.(\d+)", genomic[:100]):
        return f"{parts[1]}:{parts[2]}"
    return next((one.text("valueRange/low/value") for one in variant.components(_POSITION)), "")


def _fraction(variant: _Resource) -> float:
    quantity = next((one.first("valueQuantity") for one in variant.components(_FRACTION)), Node())
    share = number(quantity.text("value"))
    return share / 100 if share > 1 or (quantity.text("unit") or quantity.text("code")) == "%" else share


def _add_details(report: LabReport, by_kind: dict[str, list[_Resource]], variants: list[_Resource]) -> None:
    """The tumour's specimen is the one that its variants point to. Beside tissue, blood is the normal."""
    used = {reference for one in variants for reference in one.pointed_to("specimen")}
    specimens = [one.node for one in by_kind["Specimen"] if one.references & used or not used]
    tissues = [one for one in specimens if specimen_of(_words(one.first("type"))[:200]) != "plasma"]
    specimen = candidates[0] if len(candidates := tissues or specimens) == 1 else Node()
    site = specimen.first("collection/bodySite")
    is_diagnosis = any("icd" in system.text().lower() for system in site.all("coding/system"))
    report.set_site("" if is_diagnosis else site.text("coding/display", "text"), bool(specimens) and not tissues)
    if not report.site and any(one.all("collection/bodySite") for one in tissues):
        report.leave_out(NO_SITE, name="Biopsy site")
    dates = [specimen.text("collection/collectedDateTime", "collection/collectedPeriod/start", "receivedTime")]
    dates += [one.node.text("effectiveDateTime", "issued") for one in by_kind["DiagnosticReport"]]
    for patient in by_kind["Patient"]:
        report.set_patient(patient.node.text("gender"), patient.node.text("birthDate"), *dates)
        for identifier in patient.node.all("identifier"):
            report.add_record_number(identifier.text("system"), identifier.text("value"))
    report.assay = one_of(_ASSAYS, " ".join(_words(one.node.first("code")) for one in by_kind["ServiceRequest"]))
