"""How a model reads samples that are on another genome build, or that name genes in another way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cupdask.cohort import schema
from cupdask.cohort.mutations import variant_keys
from cupdask.cohort.selection import Evidence
from cupdask.cohort.translations import Translations
from cupdask.evidence.flags import Flags
from cupdask.evidence.kinds import FINDINGS, FUSIONS, LEDGER
from cupdask.modalities.dna.assay import COMMONLY_SEQUENCED
from cupdask.modalities.dna.checks import rounded_positions
from cupdask.modalities.dna.features.blocks import Variants
from cupdask.modalities.dna.gene_places import GenePlaces, with_stated_consequences
from cupdask.modalities.dna.modality import Dna
from cupdask.modalities.dna.spelling import Counterparts, with_known_spellings
from cupdask.models.model import Model
from cupdask.readers.genome.exons import BUILDS, builds_of_samples
from cupdask.readers.genome.gene_names import gene_name, renamed_genes
from cupdask.readers.matrices.matrix import Matrix, merged_columns
from cupdask.readers.text.cells import rewritten
from cupdask.readers.vocabulary import MARKER

_BY_GENE = (schema.COPY_NUMBER, schema.EXPRESSION, schema.PANEL)
_GENES_OF_RECORDS = {FUSIONS: ("first", "second"), FINDINGS: ("gene", "partner")}


@dataclass(frozen=True)
class Translate:
    """An `Edit` that puts a block into a model's terms.

    With a chain, calls without a place on the model's build go, as they do at ingest.
    `counterparts` stand in for a chain, for calls on `build`. `placing` completes calls from their positions.
    Indels take the spelling of the model's `hot_spots`.
    """

    translations: Translations
    counterparts: Counterparts | None = None
    build: str | None = None
    placing: tuple[GenePlaces, Dna] | None = None
    hot_spots: Sequence[Variants] = ()

    def __call__(self, evidence: Evidence) -> Evidence:
        calls, matrices = evidence.calls, dict(evidence.matrices)
        chain, symbols = self.translations.chain, self.translations.symbols
        flags = self.misplaced(evidence) if len(calls) else None
        if chain and len(calls):
            calls, placed = chain.lift(calls)
            calls = calls.assign(key=variant_keys(calls))[placed].reset_index(drop=True)
        if symbols and len(calls):
            calls = calls.assign(gene=renamed_genes(calls["gene"], symbols))
        if self.hot_spots and len(calls):
            hot_genes = {column.gene for block in self.hot_spots for column in block.columns if column.gene}
            known = [block.keys for block in self.hot_spots] + ([self.counterparts.keys] if self.counterparts else [])
            calls = with_known_spellings(calls, np.concatenate(known), hot_genes)
        if self.counterparts and len(calls):
            calls = self.counterparts.rekeyed(calls, self.build)
        if symbols:
            for kind in matrices.keys() & _BY_GENE:
                genes, values = matrices[kind]
                renamed = Matrix((), tuple(symbols.get(gene, gene) for gene in genes), values)
                merged = merged_columns(renamed, is_change=kind == schema.COPY_NUMBER)
                matrices[kind] = merged.features, merged.values
        records = dict(evidence.records)
        for kind in records.keys() & _GENES_OF_RECORDS if symbols else ():
            table = records[kind]
            renaming = partial(gene_name, symbols=symbols)
            records[kind] = table.assign(**{end: rewritten(table[end], renaming) for end in _GENES_OF_RECORDS[kind]})
            if kind == FINDINGS:  # a marker's name may also be an alias of some gene
                records[kind]["gene"] = records[kind]["gene"].mask(table["event"] == MARKER, table["gene"])
        evidence = replace(evidence, calls=calls, matrices=matrices, records=records, flags=flags)
        evidence = with_stated_consequences(evidence)
        if self.placing:
            places, dna = self.placing
            evidence = places.placed(evidence, chain.target if chain else self.build, dna)
        return evidence

    def misplaced(self, evidence: Evidence) -> Flags:
        """Refuse positions that cannot be right. They are judged as they were given, before a chain moves them."""
        calls, n_samples, has_ledger = evidence.calls, len(evidence), evidence.has(LEDGER)
        changes = {
            key: column.change
            for block in self.hot_spots
            for key, column in zip(block.keys.tolist(), block.columns, strict=True)
        }
        if self.counterparts:
            pairs = zip(self.counterparts.keys.tolist(), self.counterparts.own_keys.tolist(), strict=True)
            changes |= {key: changes.get(own_key, "") for key, own_key in pairs}
        rounding, builds = rounded_positions(calls, n_samples, changes), builds_of_samples(calls, n_samples)
        flags = Flags.none(n_samples).refuse_implausible(
            (builds != "") & (builds != self.build) & (self.build in BUILDS),
            "other_build",
            lambda row: f"the positions fit {builds[row]}, not {self.build}: correct the genome build",
            has_ledger,
        )
        return flags.refuse_implausible(
            rounding != "",
            "rounded_positions",
            lambda row: f"positions look rounded {rounding[row]}: export them again as whole numbers",
            has_ledger,
        )


def needed_by(model: Model, build: str | None, available: Translations) -> Translations:
    """The chain that leads to the model's build, and the other names of its genes and of those that mark a panel."""
    chain, names = available.chain, available.gene_names
    return Translations(
        chain.towards(build) if chain and build and model.dna else None,
        names.spelt_as(names_in(model), COMMONLY_SEQUENCED) if names else None,
    )


def names_in(model: Model) -> frozenset[str]:
    """Every gene that a model knows."""
    return frozenset(gene for modality in model.modalities.values() for gene in modality.genes) - {""}
