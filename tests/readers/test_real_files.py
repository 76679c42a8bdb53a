import pandas as pd
import pytest

from cupdask.readers.gene_matrix import read_gene_matrix
from cupdask.readers.mutations import read_mutations
from cupdask.readers.sheet import read_sheet
from cupdask.readers.vocabulary import ID83, SBS96


@pytest.fixture
def expected(data):
    """List the real files of some formats, each with the facts that are known of it."""
    facts = pd.read_csv(data / "formats/expected.tsv", sep="\t")
    return lambda *formats: [
        (str(data / "formats" / row.file), row) for row in facts[facts["format"].isin(formats)].itertuples()
    ]


def test_real_mafs_give_their_rows_samples_and_consequences(expected):
    for path, facts in expected("maf"):
        (chunk,) = read_mutations(path)
        assert (chunk.n_rows, len(chunk.samples)) == (facts.rows, facts.samples), path
        assert set(chunk.left_out) <= {"failed the caller's filter"}, path
        assert (chunk.calls["consequence"] > 0).all() == (facts.genes != "none"), path


def test_real_clinical_tables_give_their_samples(expected):
    for path, facts in expected("clinical"):
        assert len(read_sheet(path)) == facts.samples, path


def test_real_matrices_give_their_shapes_and_values(expected):
    for path, facts in expected("matrix", "cbioportal", "gct", "featurecounts"):
        (matrix,) = read_gene_matrix(path)
        assert matrix.values.shape == (facts.samples, facts.rows), path
        value = matrix.values[matrix.samples.index(facts.column), matrix.features.index(facts.feature)]
        assert value == pytest.approx(float(facts.value)), path


def test_a_real_reference_gives_the_channels_of_the_true_contexts(data, write):
    folder = data / "formats/mutations/fasta"
    rows = pd.read_csv(folder / "derived_chr3_segment.maf", sep="\t")
    (stated,) = read_mutations(str(folder / "derived_chr3_segment.maf"))
    (found,) = read_mutations(write(rows.drop(columns="ref_context").to_csv()), str(folder / "chr3_segment.fa"))
    assert (stated.calls["channel"] >= 0).all()
    assert found.calls["channel"].equals(stated.calls["channel"])


@pytest.mark.parametrize(("kind", "channels"), [("sbs96", SBS96), ("id83", ID83)])
def test_channels_are_in_the_order_of_the_tcga_catalogues(data, kind, channels):
    assert tuple(pd.read_csv(data / f"tcga/{kind}.tsv.gz", sep="\t", nrows=0).columns[1:]) == channels
