"""A file that shows that it was cut is refused. One that only lacks its last line break is whole."""

import gzip
import struct
import zlib
from dataclasses import replace

import pytest

from cupdask.errors import InputError
from cupdask.readers.hints import Hints
from cupdask.readers.laboratories.formats import read_lab_report
from cupdask.readers.matrices.gene_matrix import read_gene_matrix
from cupdask.readers.mutations.formats import read_mutations
from tests.readers import lab_layouts as labs

VCF = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"
RECORD = "\n1\t5\t.\tC\tT\t.\tPASS\t"


def mutations(path):
    return list(read_mutations(str(path), hints=Hints(waived_filters=frozenset(["unfiltered"]))))


def matrix(path):
    return list(read_gene_matrix(path))


@pytest.mark.parametrize(
    ("read", "text", "n_cut"),
    [
        (mutations, f"{VCF}\tFORMAT\tTUMOR" + f"{RECORD}.\tGT:AD:DP\t0/1:9,5:14" * 2, 4),
        (mutations, VCF + f"{RECORD}DP=14;SOMATIC" * 300, 3),
        (mutations, "chr,pos,ref,alt,sample" + "\n1,5,C,T,TCGA-01" * 30, 1),
        (matrix, "gene\tS1" + "".join(f"\nG{at}\t{at / 4:.3f}" for at in range(30)), 2),
    ],
    ids=["genotype", "INFO", "id", "number"],
)
def test_a_last_cell_that_lacks_what_the_others_have_is_cut(write, read, text, n_cut):
    assert read(write(text))
    with pytest.raises(InputError, match="looks truncated"):
        read(write(text[:-n_cut]))


def test_a_last_cell_may_be_short_where_nothing_fixes_its_width(write):
    assert matrix(write("gene\tS1" + "".join(f"\nG{at}\t{at}.25" for at in range(30)) + "\nG30\t1.2"))
    for n_records in (1, 2):
        assert mutations(write(f"{VCF}\tFORMAT\tTUMOR" + f"{RECORD}.\tGT:AD:DP\t0/1" * n_records))


def test_a_file_from_bgzip_needs_its_last_block(write):
    def block(text):
        packed = zlib.compress(text, wbits=-15)
        head = bytes.fromhex("1f8b08040000000000ff060042430200") + struct.pack("<H", len(packed) + 25)
        return head + packed + struct.pack("<II", zlib.crc32(text), len(text))

    first = block(f"{VCF}{RECORD}.\n".encode())
    assert gzip.decompress(first)
    assert mutations(write(first + block(b""), "a.vcf.gz"))
    with pytest.raises(InputError, match="truncated"):
        mutations(write(first, "a.vcf.gz"))


@pytest.mark.parametrize("read", [read_lab_report, mutations])
def test_tso500_cut_between_rows_shows_it_by_its_chromosomes(write, read):
    text = labs.tso500(replace(labs.LUNG, inherited=labs.inherited_variants(200)))
    assert read(write(text.rstrip("\n\t") + "\t"))
    for cut in (
        text[: text.index("\nNF1")],
        text[: text.index("\n", text.index("P-Dot")) + 1],
    ):
        with pytest.raises(InputError, match="is truncated"):
            read(write(cut))


def test_tso500_and_its_trace_each_show_where_the_other_is_cut(tmp_path):
    tumour = replace(labs.LUNG, inherited=labs.inherited_variants(200))
    report, (name, trace) = labs.tso500(tumour), labs.tso500_trace(tumour)
    for n_report, n_trace, message in ((-20, None, "lacks the last variants"), (None, -20, "too few")):
        (tmp_path / "P.tsv").write_text("".join(report.splitlines(keepends=True)[:n_report]))
        (tmp_path / name).write_text("".join(trace.splitlines(keepends=True)[:n_trace]))
        with pytest.raises(InputError, match=message):
            mutations(tmp_path / "P.tsv")


def test_an_unfiltered_oncomine_file_needs_the_rows_of_its_rna(write):
    unfiltered, filtered = (labs.oncomine(labs.LUNG, n_unchanged) for n_unchanged in (3, 0))
    unfiltered, filtered = (
        text[: text.rindex("\n", 0, text.index("SVTYPE=Fusion"))] for text in (unfiltered, filtered)
    )
    assert read_lab_report(write(filtered)).findings
    with pytest.raises(InputError, match="truncated"):
        read_lab_report(write(unfiltered))
