"""One spelling for protein changes, as HGVS and laboratories write them, and what is certain of one in coding DNA."""

import re
from itertools import product
from typing import NamedTuple

from cupdask.readers.mutations.raw import AMINO_ACIDS
from cupdask.readers.vocabulary import PROMOTER

_THREE_LETTERS = re.compile("|".join([*AMINO_ACIDS, "Xaa", "Stop"]), re.IGNORECASE)
_ONE_LETTER = {name.upper(): letter for name, letter in AMINO_ACIDS.items()} | {"XAA": "?", "STOP": "*"}
_RESIDUE = "[ACDEFGHIKLMNPQRSTUVWYX*]"
_CHANGE = re.compile(rf"(?P<codon>{_RESIDUE}[1-9]\d*)(?P<last>_{_RESIDUE}\d+)?(?P<rest>.*)")
_OLDER_FORMS = re.compile(r"^(?P<first>[A-Z])[A-Z]+(?P<rest>\d+(FS|DEL))$")  # Oncotator names all residues: PK68fs
# What may follow the place, and what it then is. The first that fits counts.
_ENDINGS = [
    (re.compile(ending), event)
    for ending, event in (
        (r"_?SPLICE", "splice_site"),
        (rf"(DELINS)?({_RESIDUE}|\?)*FS([*X]?[\d?]*)", "frameshift"),
        (rf"{_RESIDUE}?EXT[*X-]*[\d?]*", "nonstop"),
        (rf"(DELINS|INS|>){_RESIDUE}*\*\d*|[*X]", "nonsense"),
        (rf"(DEL{_RESIDUE}*INS|INS|>)({_RESIDUE}|[\d?])+|(DEL|DUP){_RESIDUE}*\d*", "in_frame"),
        (r"=", "silent"),
        (rf"({_RESIDUE}|\?)?([/^]{_RESIDUE})*", "missense"),
    )
]
_KEYWORDS = re.compile(r"^(_?SPLICE|DELINS|INS|DEL|DUP)|(FS|EXT)(?=[*X\d?-]*$)")
# In files of mutations, these genes' X is any amino acid, as trained models expect. Typed lines go by the residue.
_ONCOGENES = ("BRAF", "EGFR", "ESR1", "GNA11", "GNAQ", "HRAS", "IDH1", "IDH2", "KRAS", "NRAS", "PIK3CA")
# Histone H3 is often numbered without its first methionine.
_HISTONE_H3 = re.compile(r"H3(F3[AB]|-3[AB]|C\d+)|HIST\dH3\w")
_HISTONE_CODONS = {"K27": "K28", "G34": "G35", "K36": "K37"}

NON_CODING = "non_coding"

_CODING_CHANGE = re.compile(
    r"(?P<first>[-*]?\d+)(?P<first_offset>[+-]\d+)?(?:_(?P<last>[-*]?\d+)(?P<last_offset>[+-]\d+)?)?"
    r"(?:(?P<ref>[ACGT]*)>(?P<alt>[ACGT]+)|(?P<edit>DEL|DUP)?(?P<edited>[ACGT]*|\d+)(?:INS(?P<inserted>[ACGT]+|\d+))?)"
)
_GENETIC_CODE = dict(
    zip(
        map("".join, product("TCAG", repeat=3)),
        "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG",
        strict=True,
    )
)
# The commonest hot spots' codons, each after its number on the transcript that laboratories report.
_HOT_CODONS = """
    AKT1 17GAG; BRAF 466GGA 469GGA 594GAT 600GTG 601AAA; CTNNB1 41ACC 45TCT; EGFR 719GGC 768AGC 790ACG 797TGC 858CTG
    861CTG; ESR1 537TAT 538GAC; FGFR3 248CGC 249TCC; FOXL2 134TGC; GNA11 209CAG; GNAQ 209CAA; GNAS 201CGT; HRAS 12GGC
    13GGT 61CAG; IDH1 132CGT; IDH2 140CGG 172AGG; JAK2 617GTC; KIT 816GAC; KRAS 12GGT 13GGC 61CAA 117AAA 146GCA; NRAS
    12GGT 13GGT 61CAA; PDGFRA 842GAC; PIK3CA 542GAA 545GAG 546CAG 1047CAT; RET 918ATG; TP53 175CGC 213CGA 220TAT 245GGC
    248CGG 249AGG 273CGT 282CGG
"""
_CODONS = {
    (gene, int(codon[:-3])): codon[-3:] for gene, *codons in map(str.split, _HOT_CODONS.split(";")) for codon in codons
}
_MET_EXON_14 = ("2888", "3028", "2942", "3082")  # its ends on both transcripts; changes beside them skip it
_SPLICE_SITE = 2  # bases of the intron


class ProteinChange(NamedTuple):
    """`event` is one of the vocabulary's consequences, and `change` the short spelling, without `p.`."""

    event: str
    change: str


def protein_change(text: str, gene: str = "") -> ProteinChange | None:
    """What a protein change of this gene is, or None if `text` is not one."""
    text = re.sub(r"^P\.|[()]|=/+|\+$", "", text.upper())
    if re.match(r"([A-Z]{3}|\*)\d", text):
        text = _THREE_LETTERS.sub(lambda code: _ONE_LETTER[code[0]], text)
    elif text.endswith(("TER", "STOP")) or "FSTER" in text:
        text = re.sub("TER|STOP", "*", text)
    text = _OLDER_FORMS.sub(r"\g<first>\g<rest>", re.sub(r"^M[A-Z]*1_\?\d+$", "M1?", text))
    if not (parts := _CHANGE.fullmatch(text)):
        return None
    codon, last, rest = parts["codon"], parts["last"] or "", parts["rest"]
    if rest == "X" and gene in _ONCOGENES:
        rest = ""
    event = next((event for ending, event in _ENDINGS if ending.fullmatch(rest)), None)
    if last and re.fullmatch(f"{_RESIDUE}+", rest) and event in (None, "missense"):  # as in G12_G13VC
        event = "in_frame"
    if event is None:
        return None
    if event == "nonsense" and codon[0] == rest == "*":  # a stop that stays one; cBioPortal writes this for introns
        event = "silent"
    if event == "missense":
        event = "silent" if rest == codon[0] else "nonstop" if codon[0] in "*X" else event
    if codon == "M1" and event not in ("silent", "frameshift"):
        event = "start_lost"
    if _HISTONE_H3.fullmatch(gene):
        codon = _HISTONE_CODONS.get(codon, codon)
    rest = "*" if rest == "X" else _KEYWORDS.sub(lambda keyword: keyword[0].lower(), rest)
    return ProteinChange(event, codon + last + rest)


def codon_of(change: str) -> str:
    """The first residue that a short change names, such as `G12`, or "" if it names none."""
    parts = _CHANGE.match(change)
    return parts["codon"] if parts else ""


def coding_change(text: str, gene: str) -> tuple[str, str] | None:
    """The event of a change of the coding DNA, such as "35G>A", and at a hot spot its protein change too.

    It is None if only the gene's sequence could tell.
    """
    if not (change := _CODING_CHANGE.fullmatch(text)):
        return None
    ends = change["first"], change["last"] or change["first"]
    offsets = int(change["first_offset"] or 0), int(change["last_offset" if change["last"] else "first_offset"] or 0)
    if gene == "TERT" and (ends[0].startswith("-") or (ends[0] == "1" and offsets[0] < 0)):
        return PROMOTER, ""
    if any(offsets):
        is_at_exon = min(map(abs, offsets)) <= _SPLICE_SITE or (gene == "MET" and ends[0] in _MET_EXON_14)
        if all(offsets) and offsets[0] < 0 < offsets[1]:  # whole exons
            return None
        return "splice_site" if is_at_exon else NON_CODING, ""
    if not all(map(str.isdecimal, ends)):
        return (NON_CODING, "") if ends[0][0] == ends[1][0] else None
    first, last = map(int, ends)
    bases = change["alt"] or change["inserted"] or ""
    # Older notation gives only the first position, and then the bases or their number, as in c.2235del15.
    n_added, n_stated = _n_bases(bases), _n_bases(change["ref"] or change["edited"] or "")
    n_replaced = max(last - first + 1, n_stated) if change["edit"] or change["alt"] else 0
    if n_added != n_replaced:
        return "frameshift" if (n_added - n_replaced) % 3 else "in_frame", ""
    return _substitution(gene, first, change["ref"] or "", bases) if bases.isalpha() else None


def _n_bases(bases_or_count: str) -> int:
    return int(bases_or_count[:9]) if bases_or_count.isdecimal() else len(bases_or_count)


def _substitution(gene: str, position: int, ref: str, alt: str) -> tuple[str, str] | None:
    number, at = (position + 2) // 3, (position - 1) % 3
    codon = _CODONS.get((gene, number))
    if not codon or at + len(alt) > 3 or not codon.startswith(ref, at):
        return None
    old, new = _GENETIC_CODE[codon], _GENETIC_CODE[codon[:at] + alt + codon[at + len(alt) :]]
    if new == old:
        return "silent", f"{old}{number}="
    return "nonsense" if new == "*" else "missense", f"{old}{number}{new}"
