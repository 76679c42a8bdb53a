"""Check that the lab reports given for one sample can be one patient's. No message quotes what identifies anyone."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, product

from cupdask.readers.findings.tables import with_symbols
from cupdask.readers.laboratories.report import LabReport
from cupdask.readers.mutations.normalising import CallChunk
from cupdask.readers.vocabulary import GENES_OF_BLOOD

_SEVERAL_MUTATIONS = 2  # a single one may lie outside the other test's genes
_MANY_MUTATIONS = 5  # a test of tissue that finds so many is broad enough to have found that one too


@dataclass(frozen=True)
class Traits:
    """What tells one lab report's patient from another's.

    `codons` has, for each mutated gene, the numbers of the changed codons, with "" for one that is not stated.
    Laboratories spell a change in many ways, but seldom differ in its codon.
    """

    report: LabReport
    codons: Mapping[str, set[str]]

    @classmethod
    def of(cls, report: LabReport, chunks: Iterable[CallChunk], symbols: Mapping[str, str]) -> "Traits":
        """`chunks` are the calls of a report that is a file of mutations too."""
        findings = [with_symbols(one, symbols) for one in report.findings if one.is_mutation and not report.failed]
        changes = [(one.gene, one.change) for one in findings]
        for chunk in chunks:
            changes += zip(chunk.calls["gene"].tolist(), chunk.calls["protein_change"].tolist(), strict=True)
        codons: dict[str, set[str]] = {}
        for gene, change in changes:
            if gene and not (report.specimen == "plasma" and gene in GENES_OF_BLOOD):
                codons.setdefault(gene, set()).add(found[0] if (found := re.search(r"\d+", change)) else "")
        return cls(report, codons)

    @property
    def n_mutations(self) -> int:
        """Those of a known codon. The others include skipped exons, which a test of DNA may miss."""
        return sum(len(codons - {""}) for codons in self.codons.values())

    def may_share_mutation(self, other: "Traits") -> bool:
        pairs = (pair for gene, codons in self.codons.items() for pair in product(codons, other.codons.get(gene, ())))
        return any(first == second or not first or not second for first, second in pairs)


def mix_up(sample: str, reports: Mapping[str, Traits]) -> str | None:
    """The message for the first two of a sample's reports, by their names, that seem to be of different patients."""
    for (name, traits), (other_name, other_traits) in combinations(reports.items(), 2):
        if cause := _difference(traits, other_traits):
            return (
                f"The lab reports {name} and {other_name}, both given for {sample!r}, {cause}, so they seem to be of "
                "different patients. Give each separately. If they are of one tumour, type their findings together."
            )
    return None


def _difference(first: Traits, second: Traits) -> str | None:
    """Mutations decide only where no identifier can be compared."""
    if len({first.report.sex, second.report.sex} - {""}) > 1:
        return "differ in the patient's sex"
    ours, theirs = first.report.identifiers, second.report.identifiers
    comparable = sorted(ours.keys() & theirs.keys())
    for key in comparable:
        if ours[key].isdisjoint(theirs[key]):
            return f"differ in the patient's {key[0]}"
    fewest, most = sorted((first.n_mutations, second.n_mutations))
    are_tissue = "plasma" not in (first.report.specimen, second.report.specimen)
    should_share = fewest >= _SEVERAL_MUTATIONS or (are_tissue and fewest > 0 and most >= _MANY_MUTATIONS)
    if not comparable and should_share and not first.may_share_mutation(second):
        return "both have mutations but share none"
    return None
