"""The programs that annotate VCFs, how each lays out its entries, and the one gene and effect that an allele gets."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple
from urllib.parse import unquote

from cupdask.readers.genome.variants import trim_alleles
from cupdask.readers.mutations import filters
from cupdask.readers.mutations.filters import frequency_fields
from cupdask.readers.mutations.raw import consequence_rank, short_protein_change

_ANNOVAR_DATABASES = ("refGene", "refGeneWithVer", "knownGene", "ensGene")
_ANNOVAR_PREFIXES = {
    "gene": "Gene",
    "consequence": "ExonicFunc",
    "other_consequence": "Func",
    "protein_change": "AAChange",
}
# These name the keys of ANNOVAR's VCF, and the columns of its table.
ANNOVAR_FIELDS = {
    field: tuple(f"{prefix}.{database}" for database in _ANNOVAR_DATABASES)
    for field, prefix in _ANNOVAR_PREFIXES.items()
}

# Cuts INFO, or its field of a given key, into entries: a list of cells for each transcript, in the layout's order.
Cutter = Callable[[str, str, Sequence[str]], list[list[str]]]

# The name of a first cell that a cutter adds: the number of the entry's allele, from 1.
_NUMBER = "#"


@dataclass(frozen=True)
class Annotator:
    """A program that annotates VCFs.

    `header` finds its INFO line, with the `key` and the `names` of the cells. `cut` gives the entries of a record.
    `cells` says, as patterns, which of those names hold each field of `Transcript`, best first.
    `extra_names` go before those of the header. With `keyed`, each cell is a field of INFO under its own name.
    With `trims`, alleles are spelt as VEP spells them.
    """

    header: str
    cut: Cutter
    cells: Mapping[str, str | Sequence[str]]
    extra_names: tuple[str, ...] = ()
    keyed: bool = False
    trims: bool = False


@dataclass(frozen=True)
class Layout:
    """One file's annotations: their `annotator`, their `key` in INFO, and the `names` of an entry's cells."""

    annotator: Annotator
    key: str
    names: tuple[str, ...]

    def place(self, field: str) -> int | None:
        """The position of the cell that holds `field`, if there is one."""
        patterns = self.annotator.cells.get(field, ())
        patterns = [patterns] if isinstance(patterns, str) else patterns
        return next((at for one in patterns for at, name in enumerate(self.names) if re.fullmatch(one, name)), None)


def _listed(info: str, key: str) -> list[str]:
    value = f";{info}".partition(f";{key}=")[2].partition(";")[0]
    return [] if value in ("", ".") else value.split(",")


def _by_bars(info: str, key: str, names: Sequence[str]) -> list[list[str]]:
    return [entry.split("|") for entry in _listed(info, key)]


def _one_entry(info: str, key: str, names: Sequence[str]) -> list[list[str]]:
    return [cells] if (cells := _listed(info, key)) else []


def _bracketed(info: str, key: str, names: Sequence[str]) -> list[list[str]]:
    """[a|b]#[c|d],[e|f] is two transcripts of the first allele and one of the second."""
    return [
        [str(number), *entry.split("|")]
        for number, entries in enumerate(_listed(info, key), 1)
        for entry in entries.strip("[]").split("]#[")
    ]


def ion_reporter_entries(info: str, key: str = "FUNC") -> list[dict[str, str]]:
    """The entries of a field such as [{'gene':'KRAS','function':'missense'},{...}]."""
    entries = (dict(re.findall(r"'(\w+)':'([^']*)'", entry)) for entry in ",".join(_listed(info, key)).split("},{"))
    return [entry for entry in entries if entry]


def _dictionaries(info: str, key: str, names: Sequence[str]) -> list[list[str]]:
    return [[entry.get(name, "") for name in names] for entry in ion_reporter_entries(info, key)]


def _bcftools_entries(info: str, key: str, names: Sequence[str]) -> list[list[str]]:
    """The allele is the end of the seventh cell, as in 25398284C>T. An entry @100 only points to another record."""
    entries = [cells for cells in _by_bars(info, key, names) if not cells[0].startswith("@")]
    changes = ("".join(cells[6:7]) for cells in entries)
    return [
        ["" if "+" in change else change.rpartition(">")[2], *cells]
        for change, cells in zip(changes, entries, strict=True)
    ]


def _repeated_keys(info: str, key: str, names: Sequence[str]) -> list[list[str]]:
    """Each allele has its own run of keys, which ends with ALLELE_END. Of a list of genes, the first is read."""
    runs: list[dict[str, str]] = [{}]
    for name, _, value in (field.partition("=") for field in info.split(";")):
        if name == "ALLELE_END":
            runs.append({})
        else:
            runs[-1][name] = value
    return [
        [str(number), *(run.get(name, "").partition(",")[0].partition(r"\x3b")[0] for name in names[1:])]
        for number, run in enumerate(runs, 1)
        if key in run
    ]


def _escaped(field: str) -> list[str]:
    return [re.escape(name) for name in ANNOVAR_FIELDS[field]]


# Of several in one file, the earliest is read.
_ANNOTATORS = {
    "VEP": Annotator(
        r'(?P<key>CSQ|ANN|vep),(?!.*BCFtools).*Format: ?(?P<names>[^"]*)',
        _by_bars,
        {
            "allele": "Allele",
            "number": "ALLELE_NUM",
            "symbol": "SYMBOL",
            "gene_id": "Gene",
            "terms": "Consequence",
            "biotype": "BIOTYPE",
            "canonical": "CANONICAL",
            "picked": "PICK",
            "protein": "HGVSp",
            "amino_acids": "Amino_acids",
            "codon": "Protein_position",
        },
        trims=True,
    ),
    "SnpEff": Annotator(
        r"""(?P<key>ANN),.*?(?P<names>Allele ?\|[^'"]*)""",
        _by_bars,
        {
            "allele": "Allele",
            "symbol": "Gene_Name",
            "gene_id": "Gene_ID",
            "terms": "Annotation",
            "biotype": "Transcript_BioType",
            "protein": r"HGVS\.p",
        },
    ),
    "Funcotator": Annotator(
        r'(?P<key>FUNCOTATION),.*fields are: ?(?P<names>[^"]*)',
        _bracketed,
        {
            "number": _NUMBER,
            "symbol": r"Gencode_\w+_hugoSymbol",
            "terms": r"Gencode_\w+_variantClassification",
            "protein": r"Gencode_\w+_proteinChange",
        },
        (_NUMBER,),
    ),
    "PAVE": Annotator(
        r"(?P<key>IMPACT),.*\[(?P<names>Gene, ?Transcript,[^]]*)",
        _one_entry,
        {"symbol": "Gene", "terms": "CanonicalEffect", "protein": "HgvsProteinImpact"},
    ),
    "Nirvana": Annotator(
        r'(?P<key>CSQT),.*Format: ?(?P<names>[^"]*)',
        _by_bars,
        {"number": "GenotypeIndex", "symbol": "HGNC", "terms": "Consequence"},
    ),
    "bcftools csq": Annotator(
        r"(?P<key>BCSQ|CSQ(?=,.*BCFtools)),",
        _bcftools_entries,
        {"allele": "allele", "symbol": "gene", "terms": "consequence", "biotype": "biotype", "protein": "change"},
        ("allele", "consequence", "gene", "transcript", "biotype", "strand", "change"),
    ),
    "ANNOVAR": Annotator(
        rf"(?P<key>{'|'.join(_escaped('gene'))}),",
        _repeated_keys,
        {
            "number": _NUMBER,
            "symbol": _escaped("gene"),
            "terms": _escaped("consequence"),
            "region": _escaped("other_consequence"),
            "protein": _escaped("protein_change"),
        },
        (_NUMBER,),
        keyed=True,
    ),
    "Ion Reporter": Annotator(
        r"(?P<key>FUNC),",
        _dictionaries,
        {"allele": "origAlt", "symbol": "gene", "terms": "function", "region": "location", "protein": "protein"},
        ("origAlt", "gene", "function", "location", "protein"),
    ),
}


@lru_cache(maxsize=16)
def find_layout(definitions: str) -> Layout | None:
    """The layout of a file's annotations, from the ##INFO lines of its header; None if it has none."""
    for annotator in _ANNOTATORS.values():
        if line := re.search(f"^##INFO=<ID={annotator.header}", definitions, re.M):
            listed = line.groupdict().get("names")
            names = [name.strip() for name in re.split("[|,]", listed)] if listed else []
            if annotator.keyed:
                every = Layout(annotator, line["key"], tuple(info_keys(definitions)))
                used = {*map(every.place, annotator.cells), *frequency_fields(every.names)}
                names = [name for at, name in enumerate(every.names) if at in used]
            return Layout(annotator, line["key"], (*annotator.extra_names, *names))
    return None


def info_keys(definitions: str) -> list[str]:
    """The keys that the ##INFO lines of a header define."""
    return re.findall(r"^##INFO=<ID=([^,>]+)", definitions, re.M)


class Effect(NamedTuple):
    """What an allele does, as the fields of `RawCalls`."""

    gene: str = ""
    consequence: str = ""
    other_consequence: str = ""
    protein_change: str = ""


class Transcript(NamedTuple):
    """One entry of an annotation. `allele` or `number` says whose it is; `cells` is the whole of it."""

    allele: str
    number: str
    symbol: str
    gene_id: str
    terms: str
    region: str
    biotype: str
    canonical: str
    picked: str
    protein: str
    amino_acids: str
    codon: str
    cells: list[str]


class Effects:
    """A reader of the annotations that have one `layout`."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        places = {field: layout.place(field) for field in Transcript._fields[:-1]}
        # A field that the layout lacks is read from the last cell of the padding.
        self._fields = itemgetter(*(-1 if at is None else at for at in places.values()))
        self._padding = [""] * (len(layout.names) + 1)
        self._has_symbols = places["symbol"] is not None
        self._frequencies = filters.frequency_fields(layout.names)

    def of(self, info: str, alleles: Sequence[str], number: int) -> tuple[Effect, list[float]]:
        """The effect of `alleles[number]`, and its two frequencies in the population.

        As in vcf2maf, VEP's pick comes first, then a protein-coding transcript, and then the gravest effect.
        A gene's canonical transcript, if one is marked, speaks for the gene.
        """
        layout = self._layout
        entries = layout.annotator.cut(info, layout.key, layout.names)
        transcripts = [Transcript._make((*self._fields(cells + self._padding), cells)) for cells in entries]
        transcripts = _of_allele(transcripts, tuple(alleles), number, layout.annotator.trims)
        frequencies = [0.0, 0.0]
        if not transcripts:
            return Effect(), frequencies
        settled = {one.gene_id for one in transcripts if one.canonical == "YES"}
        best = min(
            (one for one in transcripts if one.picked == "1" or one.canonical == "YES" or one.gene_id not in settled),
            key=lambda one: (one.picked != "1", one.biotype != "protein_coding", consequence_rank(one.terms)),
        )
        for at, scope in self._frequencies.items():
            cell = best.cells[at] if at < len(best.cells) else ""
            frequencies[scope] = max(frequencies[scope], filters.frequency(cell))
        gene = best.symbol if self._has_symbols else best.gene_id
        is_between_genes = "intergenic" in best.terms or "intergenic" in best.region
        return Effect("" if is_between_genes else gene, best.terms, best.region, _protein_change(best)), frequencies


def _of_allele(transcripts: list[Transcript], alleles: tuple[str, ...], number: int, trims: bool) -> list[Transcript]:
    """Splitting a record leaves every allele's entries on each part, so even a lone allele has to find its own."""
    n_alternates = len(alleles) - 1
    spelt = {one.allele for one in transcripts} - {""}
    if n_alternates == 1 and spelt == {_spellings(alleles, number, trims)[0]}:
        return transcripts
    numbers = {one.number for one in transcripts}
    numbers_fit = all(text.isdecimal() and int(text) <= n_alternates for text in numbers)
    if numbers_fit and (n_alternates > 1 or not spelt):
        return [one for one in transcripts if one.number == str(number)]
    matched = next((spelling for spelling in _spellings(alleles, number, trims) if spelling in spelt), None)
    if matched is None and n_alternates == len(spelt) == 1 and _is_shifted(*spelt, *alleles):
        return transcripts
    return [one for one in transcripts if one.allele == matched or (n_alternates == 1 and not one.allele + one.number)]


@lru_cache(maxsize=1 << 12)
def _spellings(alleles: tuple[str, ...], number: int, trims: bool) -> tuple[str, ...]:
    """The annotator's own spelling of an allele, and then the others that cannot mean another allele."""
    bases = [allele for allele in alleles if allele != "*"]
    # VEP drops the first base of a record with an indel, if all alleles but * share it.
    trims = trims and len(set(map(len, bases))) > 1 and len({allele[:1] for allele in bases}) == 1

    def of(allele: str) -> tuple[str, ...]:
        short = allele[1:] or "-"
        shortest = trim_alleles(alleles[0], allele)[1] or "-"
        return (short, shortest, allele) if trims else (allele, shortest)

    preferred, *others = of(alleles[number])
    taken = {spelling for at, allele in enumerate(alleles) if at not in (0, number) for spelling in of(allele)}
    return preferred, *(spelling for spelling in others if spelling not in taken)


def _is_shifted(spelling: str, ref: str, alt: str) -> bool:
    """Moving an insertion along a repeat, after it was annotated, rotates its bases."""
    deleted, inserted, _ = trim_alleles(ref, alt)
    return not deleted and len(spelling) == len(inserted) and spelling in inserted * 2


def _protein_change(transcript: Transcript) -> str:
    if change := transcript.protein:
        if "p." in change:
            return short_protein_change(unquote(change))
        # bcftools writes 12G>12D, or 12G where nothing changes.
        one_residue = re.fullmatch(r"(\d+)([A-Z*])(?:>\1([A-Z*]))?", change)
        return f"p.{one_residue[2]}{one_residue[1]}{one_residue[3] or '='}" if one_residue else ""
    before, _, after = transcript.amino_acids.partition("/")
    return f"p.{before}{transcript.codon.partition('/')[0]}{after}" if len(before) == len(after) == 1 else ""
