"""DNA: its features, altered copies, members and checks."""

from cupdask.evidence.kinds import MUTATIONS
from cupdask.modalities.table import Declaration

DECLARATION = Declaration(
    plan="training:plan",
    learns_from=MUTATIONS,
    boosts="training:boosts_across_workers",
    stored={
        "assay": ("assay:Assay", "exomes any_panel genes weights panels min_coverage panel_like genomes has_genes"),
        "novelty": ("checks:Novelty", "centres limit"),
        "copy-number": ("features.copy_number:CopyNumber", "genes"),
        "segments": ("features.copy_number:Segments", "genes places"),
        "dna-featuriser": ("features.design:DnaFeaturiser", "assay blocks marked views calls per_sqrt_burden"),
        "dna-background": ("explaining:DnaBackground", "usual sd means carried patterns covariance"),
        "burden": ("features.blocks:Burden", "columns calls"),
        "changes": ("features.blocks:Changes", "columns calls shares"),
        "chromosomes": ("features.blocks:Chromosomes", "columns calls"),
        "coverage": ("features.blocks:Coverage", ""),
        "fusions": ("features.blocks:Fusions", "pairs partners"),
        "genes": ("features.blocks:Genes", "columns calls indicator"),
        "spectrum": ("features.blocks:Spectrum", "columns needs shares"),
        "variants": ("features.blocks:Variants", "columns calls keys"),
        "gene-places": ("gene_places:GenePlaces", "genes exons exome_bases"),
        "filling": ("members:Filling", "usual centres"),
        "lasso": ("members:Lasso", "by_view filling"),
        "network-on-columns": ("members:NetworkOnColumns", "packed classes"),
        "tree-inputs": ("members:TreeInputs", "columns floors"),
        "trees-on-columns": ("members:TreesOnColumns", "trees inputs needs"),
        "dna": (
            "modality:Dna",
            "featuriser members novelty chromosomes burden_in_panel_genes reads_lists knows_sunlight",
        ),
        "gene-parts": ("features.gene_parts:GeneParts", "columns spans keys key_parts"),
        "counterparts": ("spelling:Counterparts", "build keys own_keys"),
    },
)
