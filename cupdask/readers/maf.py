"""Find the fields of mutation calls in a MAF: GDC, cBioPortal, vcf2maf, maftools or Funcotator."""

from collections.abc import Iterator

from cupdask.errors import InputError, some_of
from cupdask.readers.calls import RawCalls
from cupdask.readers.header import match_columns, score_by_names
from cupdask.readers.table import open_table

_COLUMNS = {
    "sample": ("Tumor_Sample_Barcode", "Tumour_Sample_Barcode", "sample", "sample_id"),
    "chromosome": ("Chromosome", "chrom", "chr"),
    "position": ("Start_Position", "position", "pos"),
    "ref": ("Reference_Allele", "ref", "ref_allele"),
    "alt": ("Tumor_Seq_Allele2", "Tumour_Seq_Allele2", "Tumor_Seq_Allele", "alt", "alt_allele"),
    "other_alt": ("Tumor_Seq_Allele1", "Tumour_Seq_Allele1"),
    "build": ("NCBI_Build", "genome_build", "build"),
    "gene": ("Hugo_Symbol", "gene_symbol", "symbol", "gene_name", "gene"),
    "consequence": ("Variant_Classification",),
    "other_consequence": ("Consequence", "One_Consequence", "effect"),
    "protein_change": ("HGVSp_Short", "Protein_Change", "amino_acid_change", "AAChange", "HGVSp"),
    "context": (
        *("CONTEXT", "ref_context", "flanking_bps"),
        *("trinucleotide_context", "trinucleotide", "trinuc_context", "trinuc", "Ref_Tri"),
    ),
    "status": ("Mutation_Status",),
    "filter": ("FILTER",),
}
_REQUIRED = ("sample", "chromosome", "position", "ref", "alt")


def read_maf(path: str) -> Iterator[RawCalls]:
    """Stream the columns of a MAF that describe its calls."""
    with open_table(path, score_by_names(_COLUMNS)) as table:
        positions = match_columns(table.names, _COLUMNS, path)
        if "alt" not in positions and "other_alt" in positions:
            positions["alt"] = positions.pop("other_alt")
        if table.names[:5] == ("CHROM", "POS", "ID", "REF", "ALT") and "sample" not in positions:
            raise InputError(f"{path} is a VCF. Convert it to a MAF, for example with vcf2maf.")
        if missing := [_COLUMNS[field][0] for field in _REQUIRED if field not in positions]:
            raise InputError(
                f"{path} has no column {some_of(missing, 5)}; its columns are {some_of(table.names, 6)}. "
                "Add or rename what is missing, or check that the file is a MAF."
            )
        fewest_cells = max(positions[field] for field in _REQUIRED) + 1
        for rows in table.columns(list(positions.values()), fewest_cells):
            yield RawCalls(dict(zip(positions, rows.columns, strict=True)), rows.lines)
