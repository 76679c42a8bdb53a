"""The programs that annotate VCFs, and how each lays out its entries. A new one is a row of `_ANNOTATORS`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from cupdask.readers.mutations.population import frequency_fields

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
    `cells` says, as patterns, which of those names hold each field of `effects.Transcript`, best first.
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


def _dictionaries(info: str, key: str, names: Sequence[str]) -> list[list[str]]:
    """[{'gene':'KRAS','function':'missense'},{...}]"""
    entries = (dict(re.findall(r"'(\w+)':'([^']*)'", entry)) for entry in ",".join(_listed(info, key)).split("},{"))
    return [[entry.get(name, "") for name in names] for entry in entries if entry]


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
