import pytest

from cupdask.errors import InputError
from cupdask.ingestion.recognising import option_for
from cupdask.readers.hints import Hints, names_from_paths
from cupdask.readers.mutations import vcf
from cupdask.readers.mutations.formats import read_mutations
from cupdask.readers.vocabulary import CONSEQUENCES

CSQ = '##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|Consequence|SYMBOL|Gene|HGVSp|CANONICAL">'
SNV = "1 100 . C T . PASS . GT 0/1 0/0"


def read(path, **hints):
    (chunk,) = read_mutations(path, hints=Hints(**hints))
    return chunk


@pytest.mark.parametrize(
    ("meta", "hints"),
    [
        (["##tumor_sample=B"], {}),
        (["##normal_sample=A"], {}),
        (["##PEDIGREE=<Derived=B,Original=A>"], {}),
        (["##SAMPLE=<ID=B,Genomes=Tumor>"], {}),
        (["##SAMPLE=<ID=TUMOR,SampleName=B>"], {}),
        ([], {"tumour_column": "B"}),
        ([], {"tumour_column": "2"}),
        ([], {"listed": {"B"}}),
    ],
)
def test_the_tumour_is_the_column_that_the_header_or_the_user_names(write_vcf, meta, hints):
    chunk = read(write_vcf(SNV, "1 200 . C T . PASS . GT 0/0 0/1", columns="A B", meta=meta), **hints)
    assert (chunk.samples, chunk.calls["position"].tolist()) == (("B",), [200])


@pytest.mark.parametrize("hints", [{}, {"listed": {"A", "B"}}, {"tumour_column": "C"}])
def test_the_tumour_is_never_guessed(write_vcf, hints):
    with pytest.raises(InputError, match="--tumour-column"):
        read(write_vcf(SNV, columns="A B"), **hints)


def test_filtered_germline_and_absent_alleles_are_left_out_and_counted(write_vcf):
    chunk = read(
        write_vcf(
            "1 1 . C T,G . . . GT 0/2 0/0",
            "1 2 . C T . weak . GT 0/1 0/0",
            "1 3 . C T . PASS . GT 0/1 0/1",
            "1 4 . C T . PASS SS=1 GT 0/1 0/0",
            "1 5 . C T . PASS SS=2 GT 0/1 0/0",
            "1 6 . C T . PASS STATUS=StrongLOH GT 1/1 0/0",
            "1 7 . C T . PASS STATUS=LikelySomatic GT 0/1 0/1",
            "1 8 . C <DEL> . PASS . GT 0/1 0/0",
        )
    )
    assert chunk.calls[["position", "alt"]].to_numpy().tolist() == [[1, "G"], [5, "T"], [7, "T"]]
    assert chunk.left_out == {
        "germline or not somatic": 3,
        "the tumour lacks the allele": 1,
        "failed the caller's filter": 1,
        "allele is not made of A, C, G and T": 1,
    }


def test_each_of_a_patients_tumours_has_the_alleles_that_it_has_reads_of(write_vcf):
    meta = ["##tumor_sample=A", "##tumor_sample=B", '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="">']
    chunk = read(write_vcf("1 1 . C T . PASS . GT:AD 0/1:9,0 0/1:9,5 0/0:9,0", columns="A B N", meta=meta))
    assert (chunk.samples, chunk.calls["sample"].tolist()) == (("A", "B"), ["B"])


def test_each_allele_takes_the_gravest_effect_on_a_canonical_transcript(write_vcf):
    effects = (
        "-|intron_variant|AAA|G1||YES,-|frameshift_variant|BBB|G2|P1:p.Lys2ArgfsTer5|YES,"
        "G|stop_gained|BBB|G2||,G|synonymous_variant|BBB|G2|P1:p.Lys2%3D|YES"
    )
    calls = read(write_vcf(f"1 9 . CA C,CG . . CSQ={effects}", columns="", meta=[CSQ])).calls
    assert calls[["gene", "protein_change"]].to_numpy().tolist() == [["BBB", "p.K2Rfs*5"], ["BBB", "p.K2="]]
    assert [CONSEQUENCES[code] for code in calls["consequence"]] == ["frameshift", "silent"]


@pytest.mark.parametrize(
    ("meta", "build"),
    [
        (["##reference=file:///hg19/genome.fa", "##contig=<ID=chr2,length=242193529>"], "GRCh38"),
        (["##reference=file:///Homo_sapiens_assembly19.fasta"], "GRCh37"),
        (["##reference=file:///hg19/lifted_to_hg38.fa"], None),
    ],
)
def test_the_build_comes_from_the_contigs_or_else_the_references_name(write_vcf, meta, build):
    assert read(write_vcf(SNV, meta=meta)).build == build


def test_a_vcf_without_records_is_a_tumour_without_mutations(write_vcf):
    chunk = read(write_vcf(name="P7.somatic.vcf.gz"))
    assert (chunk.samples, len(chunk.calls)) == (("P7",), 0)


@pytest.mark.parametrize(
    "record",
    ["1 200 . C T . PASS . GT 0/1", "1 2e2 . C T . . . GT 0/1 0/0", "#CHROM POS", "1 2 . C T . . . GT het 0/0"],
)
def test_a_broken_record_is_refused_with_its_line(write_vcf, record):
    with pytest.raises(InputError, match="line 4"):
        read(write_vcf(SNV, record))


def test_blocks_of_any_size_hold_every_record(write_vcf, monkeypatch):
    monkeypatch.setattr(vcf, "BLOCK_CHARACTERS", 50)
    chunks = read_mutations(write_vcf(*(f"1 {at} . C T . PASS . GT 0/1 0/0" for at in range(1, 8))))
    assert [at for chunk in chunks for at in chunk.calls["position"]] == list(range(1, 8))


@pytest.mark.parametrize(
    ("paths", "listed", "names"),
    [
        ("/d/P1.snvs.vcf.gz /d/P1.indels.vcf.gz /d/P2.vcf", "", "P1 P1 P2"),
        ("/d/P1/results/variants/somatic.snvs.vcf.gz /d/P2/results/variants/somatic.snvs.vcf.gz", "", "P1 P2"),
        ("/d/P1/final.vcf /d/P2/final.vcf", "", "P1 P2"),
        ("/d/P1/a.vcf /d/P1/b.vcf /d/P2/a.vcf", "", "P1/a b P2/a"),
        ("/d/P1/quant.sf /d/P2/abundance.tsv /d/007.genes.results", "", "P1 P2 007"),
        ("/d/u1/x.htseq.counts.gz /d/u2/y.htseq.counts.gz", "u1 y.htseq.counts.gz", "u1 y.htseq.counts.gz"),
        ("/d/P1_a.vcf /d/P1_b.vcf /d/P2_a.vcf", "P1 P2", "P1_a P1_b P2"),
    ],
)
def test_files_share_a_name_only_if_they_differ_in_stock_words(paths, listed, names):
    assert list(names_from_paths(paths.split(), listed.split()).values()) == names.split()


@pytest.mark.parametrize(
    "tumour", ["GT:AF 0/1:0.25", "GT:FREQ 0/1:25%", "GT:AD 0/1:30,10", "GT:RD:AD 0/1:30:10", "DP:TU 40:10,10"]
)
def test_the_allele_fraction_is_the_callers_own_or_else_counted(write_vcf, tumour):
    (chunk,) = read_mutations(write_vcf(f"1 5 . C T . PASS . {tumour}", columns="TUMOR"))
    assert chunk.calls["fraction"].tolist() == [0.25]


def test_inherited_variants_and_those_of_the_blood_are_left_out_where_a_caller_marks_them(write_vcf):
    meta = ["##source=octopus", '##INFO=<ID=SOMATIC,Number=0,Type=Flag,Description="Somatic">']
    marks = ["SOMATIC", ".", "GermlineStatus=Somatic_Putative_CH"]
    records = [f"1 {place} . C T . PASS {mark} GT 0/1" for place, mark in enumerate(marks, 5)]
    (chunk,) = read_mutations(write_vcf(*records, columns="TUMOR", meta=meta))
    assert chunk.calls["position"].tolist() == [5]
    assert chunk.left_out == {"germline or not somatic": 1, "clonal haematopoiesis": 1}


def test_a_vcf_of_only_structural_records_is_told_apart(write_vcf):
    records = ["1 8 . N . . PASS END=90 GT ./.", "1 99 . N <DUP> . PASS . GT ./1", "2 5 . A A[3:7[ . PASS . GT 0/1"]
    (chunk,) = read_mutations(path := write_vcf(*records, columns="S1"))
    assert chunk.left_out == {"a VCF of copy number or structural variants, which is not read as mutations": 3}
    with pytest.raises(InputError, match="VCF of copy number"):
        option_for(path)
    (chunk,) = read_mutations(mixed := write_vcf(*records, "3 5 . A T . PASS . GT 0/1", columns="S1"))
    assert (len(chunk.calls), option_for(mixed)[0]) == (1, "mutations")
