"""Whether a tumour has an allele: reads, genotypes, verdicts, filters and population frequencies."""

import pytest

import cupdask
from cupdask.cli.main import main
from cupdask.cohort.store import open_cohort
from cupdask.errors import InputError
from cupdask.readers.hints import Hints
from cupdask.readers.mutations.formats import read_mutations
from cupdask.readers.text.files import evidence_paths

TWO_TUMOURS = ["##tumor_sample=A", "##tumor_sample=B"]
UNFILTERED = "##filtering_status=Warning: unfiltered Mutect 2 calls."
COMMON = "common in the population"


def read(path, *waived, **hints):
    (chunk,) = read_mutations(path, hints=Hints(waived_filters=frozenset(waived), **hints))
    return chunk


def kept(path, *waived, **hints):
    return read(path, *waived, **hints).calls["position"].tolist()


@pytest.fixture
def maf(write):
    """Save a MAF whose rows, at positions 1, 2, ..., have these further cells, with spaces between."""

    def save(columns, *rows, above=(), sample="S1"):
        header = ["sample", "chr", "pos", "ref", "alt", *columns.split()]
        body = ([sample, 1, at, "C", "T", *row.split()] for at, row in enumerate(rows, 1))
        return write([*([line] for line in above), header, *body], "P1.maf")

    return save


@pytest.mark.parametrize("columns", ["TUMOR", "TUMOR NORMAL", "TUMOR NORMAL RNA"])
@pytest.mark.parametrize(
    ("info", "keys", "tumour", "has"),
    [
        (".", "GT:AD", "0/1:9,5", True),
        (".", "GT:AD", "0/1:9,0", False),
        (".", "GT:AD", "0/1:.,.", True),
        (".", "GT:AD", "0/0:9,1", False),
        (".", "GT:AD", "./.:9,5", True),
        (".", "GT:AD", "./.:9,0", False),
        (".", "GT:AD", "|0|1:9,5", True),
        (".", "GT:AD:SS", "0/0:85,15:2", True),
        (".", "GT:AD:SS", "0/0:85,0:2", False),
        (".", "GT:AD:SS", "0/1:50,50:1", False),
        ("SOMATIC", "GT:AD", "0/0:85,15", True),
        (".", "GT:AD:FT", "0/1:9,5:PASS", True),
        (".", "GT:AD:FT", "0/1:9,5:StrandBias", False),
        (".", "GT:RD:AD", "0/1:9:5", True),
        (".", "GT:RD:AD", "0/1:9:0", False),
        (".", "GT:AO", "0/1:0", False),
        (".", "GT:CU:TU", ".:9,9:4,5", True),
        (".", "GT:CU:TU", ".:9,9:0,0", False),
        ("GermlineStatus=Somatic", "GT", "0/1", True),
        ("GermlineStatus=Germline_DB", "GT", "0/1", False),
        ("GermlineStatus=Germline_Proxi", "GT", "0/1", False),
    ],
)
def test_the_rule_is_the_same_for_any_number_of_columns(write_vcf, columns, info, keys, tumour, has):
    others = " 0/0" * columns.count(" ")
    assert kept(write_vcf(f"1 7 . C T . PASS {info} {keys} {tumour}{others}", columns=columns)) == [7] * has


def test_two_tumours_each_have_their_own_alleles_and_neither_is_the_normal(write_vcf):
    records = (
        "1 1 . C T . PASS . GT:AD 0/1:6,4 0/1:5,5",
        "1 2 . C T . PASS . GT:AD 0/1:9,0 0/1:7,3",
        "1 3 . C T . PASS SOMATIC GT:AD 0/1:7,3 0/0:99,1",
        "1 4 . C T . PASS . GT 0/1 ./.",
        "1 5 . C T . PASS . DP . 30",
    )
    path = write_vcf(*records, columns="A B", meta=TWO_TUMOURS)
    positions = read(path).calls.groupby("sample")["position"].agg(list).to_dict()
    assert positions == {"A": [1, 3, 4], "B": [1, 2, 5]}
    assert kept(path, tumour_column="A") == positions["A"]


def test_a_column_is_not_taken_for_the_normal_if_the_header_names_another_tumour(write_vcf):
    path = write_vcf("1 1 . C T . PASS . GT 0/1 0/1", columns="A RENAMED", meta=TWO_TUMOURS)
    with pytest.raises(InputError, match="--tumour-column"):
        read(path)
    assert kept(path, tumour_column="A") == [1]


def test_a_caller_that_gives_no_genotypes_is_believed(write_vcf):
    assert kept(write_vcf("1 1 . C T . PASS . GT:PP ./.:5 ./.:0")) == [1]


def test_each_allele_has_its_own_filter(write_vcf):
    path = write_vcf("1 1 . C T,A,G . PASS AS_FilterStatus=weak_evidence,base_qual|SITE|base_qual", columns="")
    assert read(path).calls["alt"].tolist() == ["A"]
    assert read(path, "base_qual").calls["alt"].tolist() == ["A", "G"]


def test_passing_tiers_and_notes_on_the_library_are_no_failures(write_vcf, maf):
    names = ["Tier1", "Tier4", "wga", "native_wga_mix", "Tier5", "oxog;wga"]
    vcf = write_vcf(*(f"1 {at} . C T . {name} ." for at, name in enumerate(names, 1)), columns="")
    for path in (vcf, maf("FILTER", *(name.replace(";", ",") for name in names))):
        assert kept(path) == [1, 2, 3, 4]
        assert kept(path, "tier5") == [1, 2, 3, 4, 5]
        assert kept(path, "Tier5", "OxoG") == [1, 2, 3, 4, 5, 6]


def test_retracted_rows_are_left_out(maf):
    chunk = read(maf("Mutation_Status Validation_Status", "Somatic Valid", "None NA", "Somatic Redacted", "NA Invalid"))
    assert (chunk.calls["position"].tolist(), chunk.left_out) == ([1], {"retracted or not confirmed": 3})


def test_a_table_row_without_reads_of_the_allele_is_left_out_unless_nothing_was_counted(maf):
    assert kept(maf("t_ref_count t_alt_count", "50 5", "50 0", "0 0", "50 NA", "50.0 0.0", "1,500 0")) == [1, 3, 4]


def test_funcotators_maf_loses_failed_alleles(maf):
    rows = "SITE", "weak_evidence", "base_qual_%2C_strand_bias", "SITE_%7C_weak_evidence"
    assert kept(maf("AS_FilterStatus", *rows, above=["#version 2.4", "## source=Funcotator"]), "unfiltered") == [1, 4]


def test_funcotators_maf_is_refused_if_it_may_hold_failed_variants_however_few(maf):
    header, rows = ["#version 2.4", "## source=FilterMutectCalls", "## source=Funcotator"], ["SITE"] * 2
    for above, more in ((header, []), ([], ["base_qual_%2C_contam"])):
        path = maf("AS_FilterStatus", *rows, *more, above=above)
        with pytest.raises(InputError, match="--remove-filtered-variants true"):
            read(path)
        assert len(kept(path, "unfiltered")) == 2
    for line in ("## GATKCommandLine=<--remove-filtered-variants true>", "## bcftools_viewCommand=view -f .,PASS a"):
        assert len(kept(maf("AS_FilterStatus", *rows, above=[*header, line]))) == 2
    assert kept(maf("FILTER", "PASS", "germline", above=header)) == [1]


def test_rows_that_each_have_their_records_allele_filters_take_them_in_turn(maf):
    rows = ["SITE_%7C_weak_evidence"] * 4 + ["[base_qual_%2C__%20_strand_bias|SITE]"] * 2 + ["SITE", "SITE|base_qual"]
    assert kept(maf("AS_FilterStatus", *rows)) == [1, 3, 6, 7, 8]


@pytest.mark.parametrize("blank", ["0", "."], ids=["bcftools", "vt"])
@pytest.mark.parametrize(
    ("first", "second", "passing"),
    [
        ("SITE|weak_evidence", "SITE|weak_evidence", "T"),
        ("weak_evidence|SITE", "weak_evidence|SITE", "A"),
        # Cut at the commas, as where the header says Number=A.
        ("SITE|weak_evidence", "base_qual", "T"),
        ("SITE|weak_evidence", None, "T"),
        ("weak_evidence|SITE", None, "A"),
        ("weak_evidence", "base_qual|SITE", "A"),
        ("weak_evidence", "base_qual", "A"),
    ],
)
def test_a_split_record_keeps_only_its_passing_allele(write_vcf, blank, first, second, passing):
    reads = (38, 2) if passing == "T" else (2, 38)
    records = [
        f"1 1 . C {alt} . PASS {f'AS_FilterStatus={status};' * bool(status)}TLOD=9 GT:AD:DP {genotype}:60,{n}:100 0/0"
        for alt, status, genotype, n in zip("TA", (first, second), (f"0/1/{blank}", f"0/{blank}/1"), reads, strict=True)
    ]
    for ordered in (records, records[::-1]):
        assert read(write_vcf(*ordered)).calls["alt"].tolist() == [passing]


@pytest.fixture
def annovar(write):
    """Save a multianno table. Each row is its position and alleles, and then a VCF's record from REF on."""

    def save(*rows, own=("0.5", ".", "9")):
        cells = [row.split() for row in rows]
        body = ([1, at, at, ref, alt, "G", *own, 1, at, ".", *record] for at, ref, alt, *record in cells)
        return write([["Chr", "Start", "End", "Ref", "Alt", "Gene.refGene", "Otherinfo"], *body], "P1_multianno.txt")

    return save


@pytest.mark.parametrize("own", [("0.5", ".", "9"), ()])
def test_annovars_rows_are_judged_as_their_records_are(annovar, own):
    several = "CTT C,CT,CTTT . PASS AS_FilterStatus=base_qual|SITE|SITE GT:AD 0/1/2/3:9,4,5,0"
    path = annovar(
        "1 C T C T . PASS . GT 0/1",
        "2 C T C T . PASS . GT 0/0",
        "3 C T C T . weak . GT 0/1",
        "4 C T C T . PASS POPAF=0.5 GT 0/1",
        *(f"{row} {several}" for row in ("5 TT -", "6 T -", "7 - T")),
        own=own,
    )
    assert kept(path) == [1, 6]


def test_annovars_copied_columns_are_found_in_any_order_and_case_and_with_the_sample_named(write):
    header = ["Chr", "Start", "Ref", "Alt", "Gene.refGene", *(f"OTHERINFO{number}" for number in range(1, 13)), "T1"]
    rows = [f"1 {at} C T G 0.5 . 9 1 {at} . C T . PASS . GT {gt}".split() for at, gt in ((1, "0/0"), (2, "0/1"))]
    assert kept(write([row[::-1] for row in (header, *rows)])) == [2]


def test_annovars_table_of_a_pair_needs_the_tumours_column(annovar):
    path = annovar("1 C T C T . PASS . GT 0/0 0/1", "2 C T C T . PASS . GT 0/1 0/1", "3 C T C T . PASS . GT 0/1 0/0")
    with pytest.raises(InputError, match=r"genotypes of 2 samples.*--tumour-column"):
        read(path)
    assert (kept(path, tumour_column="2"), kept(path, tumour_column="1")) == ([1], [3])


@pytest.mark.parametrize("name", ["S1_TMB_Trace.tsv", "S1/S1.tmb.trace.tsv"])
def test_tso500_loses_the_germline_variants_that_its_trace_marks_but_no_hot_spot(tmp_path, name):
    rows = {1: "G,p.(Ala1Val)", 2: "G,p.(Ala2Val)", 3: "G,p.(Ala3Val)", 4: "KRAS,p.(Gly12Asp)", 5: "G,p.(Ala5Val)"}
    path, trace = tmp_path / "P_CombinedVariantOutput.tsv", tmp_path / name
    path.write_text(
        "[Analysis Details]\nDNA Sample ID,S1\n\n[Small Variants]\n"
        "Gene,P-Dot Notation,Chromosome,Genomic Position,Reference Call,Alternative Call\n"
        + "".join(f"{change},chr1,{at},C,T\n" for at, change in rows.items())
    )
    (tmp_path / "S10_TMB_Trace.tsv").write_text("Another sample's")
    with pytest.raises(InputError, match=r"inherited variants.*S1_TMB_Trace.tsv"):
        read(str(path))
    assert len(kept(str(path), "unfiltered")) == 5

    trace.parent.mkdir(exist_ok=True)
    marks = {1: "False,False", 2: "True,False", 3: "False,True", 4: "False,True"}
    header = "Chromosome,Position,RefCall,AltCall,GermlineFilterDatabase,GermlineFilterProxi\n"
    trace.write_text(header + "".join(f"chr1,{at},C,T,{mark}\n" for at, mark in marks.items()))
    assert kept(str(path)) == [1, 4]  # the trace does not say that the fifth is somatic
    assert evidence_paths([str(tmp_path)]) == ([str(path)], [])
    trace.write_text(header + "chr2,1,C,T,True,True\n")
    with pytest.raises(InputError, match="few of the variants"):
        read(str(path))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (UNFILTERED, "FilterMutectCalls"),
        ("##source=HaplotypeCaller", "germline caller HaplotypeCaller"),
        ('##GATKCommandLine=<ID=GenotypeGVCFs,CommandLine="">', "germline caller GenotypeGVCFs"),
        ("##DeepVariant_version=1.6.1", "germline caller DeepVariant"),
        ("##content=strelka germline small-variant calls", "germline caller strelka"),
    ],
)
def test_output_that_is_not_somatic_calls_is_refused_unless_waived(write_vcf, maf, line, message):
    vcf = write_vcf("1 1 . C T . . . GT 0/1", columns="P1", meta=[line])
    for path in (vcf, maf("", "", above=["#version 2.4", line.replace("##", "## ")])):
        with pytest.raises(InputError, match=message):
            read(path)
        assert kept(path, "unfiltered") == [1]


def test_a_germline_callers_file_is_read_if_it_tells_somatic_variants_apart(write_vcf):
    records = "1 1 . C T . . . GT 0/1 0/1", "1 2 . C T . . . GT 0/1 0/0"
    assert kept(write_vcf(*records, meta=["##source=HaplotypeCaller"])) == [2]
    deep_somatic = ["##DeepVariant_version=1.7.0", '##FILTER=<ID=GERMLINE,Description="Non somatic variants">']
    assert kept(write_vcf("1 1 . C T . PASS . GT 1/1", columns="P1", meta=deep_somatic)) == [1]


@pytest.mark.parametrize(
    ("column", "common", "rare"),
    [
        *((name, "0.002", "5e-4") for name in ("gnomAD_AF", "gnomADe_AF", "ExAC_AF", "gnomAD_exome_ALL", "AF1000G")),
        *((name, "0.02", "0.002") for name in ("gnomAD_AFR_AF", "ExAC_AF_NFE", "gnomAD_genome_AF_popmax")),
    ],
)
def test_alleles_common_in_the_population_are_left_out_and_counted(write_vcf, maf, column, common, rare):
    cells = list(enumerate((common, rare, "."), 1))
    in_info = write_vcf(
        *(f"1 {at} . C T . . {column}={cell}" for at, cell in cells),
        columns="",
        meta=[f"##INFO=<ID={column},Number=A>"],
    )
    in_annotation = write_vcf(
        *(f"1 {at} . C T . . CSQ=T|{cell}" for at, cell in cells),
        columns="",
        meta=[f'##INFO=<ID=CSQ,Description="Format: Allele|{column}">'],
    )
    for path in (in_info, in_annotation, maf(column, common, rare, ".")):
        assert (kept(path), read(path).left_out) == ([2, 3], {COMMON: 1})
        assert kept(path, "common_variant") == [1, 2, 3]


def test_a_frequency_belongs_to_its_own_allele_and_a_share_of_reads_is_none(write_vcf):
    meta = [f"##INFO=<ID={key},Number=A>" for key in ("gnomAD_AF", "AF", "MAX_AF", "POPAF")]
    records = "1 1 . C T,G . . gnomAD_AF=0.3,.;AF=0.5,0.5;MAX_AF=0.5,0.5", "1 2 . C T,A . . POPAF=0.7,7.3"
    assert read(write_vcf(*records, columns="", meta=meta)).calls["alt"].tolist() == ["G", "A"]


def test_a_hot_spot_outlives_a_low_frequency_but_no_other_filter(maf):
    path = maf(
        "gene HGVSp FILTER gnomAD_AF hotspot",
        "JAK2 p.V617F common_variant 0.0007 N",
        "DNMT3A p.Arg882His common_in_exac,wga NA N",
        "ASXL1 p.G646Wfs*12 PASS 0.002 N",
        "GENE p.A1V PASS 0.002 Y",
        "JAK2 p.V617F common_variant;oxog 0.0007 Y",
        "JAK2 p.V61F common_variant 0.0007 N",
        "TP53 p.P72R PASS 0.7 Y",
    )
    assert (kept(path), read(path).left_out) == ([1, 2, 3, 4], {COMMON: 2, "failed the caller's filter": 1})


def test_a_tumour_that_loses_every_row_is_named_and_unmeasured(maf, write_vcf, tmp_path):
    files = [maf("FILTER", "oxog", sample="LOST"), write_vcf(name="LOST.vcf"), write_vcf(name="QUIET.vcf")]
    files += [maf("FILTER", "oxog", sample="SPLIT"), maf("FILTER", "PASS", sample="SPLIT")]
    report = cupdask.ingest(tmp_path / "c", mutations=files, assay="PANEL")
    assert (report.samples, report.measured) == (3, {"mutations": 2})
    assert any("DNA unmeasured: 1 sample ('LOST')" in note for note in report.notes)


def test_a_filter_is_waived_from_python_the_command_line_and_a_job(maf, tmp_path):
    path = maf("FILTER", "PASS", "oxog", "weak")
    cupdask.ingest(tmp_path / "python", mutations=path, waive_filter="oxog")
    main(["ingest", str(tmp_path / "shell"), "--mutations", path, "--waive-filter", "oxog"])
    (tmp_path / "job.toml").write_text(f'cohort = "job"\n[inputs]\nmutations = "{path}"\nwaive-filter = ["oxog"]\n')
    main(["run", str(tmp_path / "job.toml"), "--out", str(tmp_path / "results")])
    for name in ("python", "shell", "job"):
        assert sum(block.n_calls for block in open_cohort(tmp_path / name).blocks) == 2


def test_a_table_without_rows_is_a_named_sample_without_mutations(maf, write, tmp_path):
    for name, inputs in {"a": {"sample": "P9", "assay": "PANEL"}, "b": {"samples": write("sample\nP1\n")}}.items():
        report = cupdask.ingest(tmp_path / name, mutations=maf(""), **inputs)
        assert (report.samples, report.measured, report.calls) == (1, {"mutations": 1}, 0)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("ok", "Artefact;IGV", "germline"), [1]),
        (("benign", "ambiguous", "not_tested"), [1, 2, 3]),
        (("CLONAL", "INDETERMINATE", "negative"), [1, 2, 3]),
    ],
)
def test_a_column_of_any_name_leaves_out_the_rows_that_it_denies(maf, cells, expected):
    assert kept(maf("Second_look", *cells)) == expected
    assert kept(maf("ClinVar_ORIGIN", *cells)) == [1, 2, 3]


def test_a_denial_on_every_row_may_be_about_something_else(maf):
    with pytest.raises(InputError, match="the column 'Control' has 'germline'"):
        read(maf("Control", "germline", "germline"))


def test_not_detected_under_an_unfamiliar_name_is_neither_obeyed_nor_ignored(maf):
    with pytest.raises(InputError, match=r"line 3: the column 'Blood' says 'not detected'.*rename the column 'result'"):
        read(maf("Blood", "Detected", "Not_detected"))
    assert kept(maf("result", "Detected", "Not_detected")) == [1]


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ("Normal_VAF", ("0", "0.48", "0.03")),
        ("Normal_VAF", ("NA", "48%", "0.5%")),
        ("VAF Normal_VAF", ("30 0", "50 48", "30 0.5")),
        ("n_alt_count n_ref_count", ("0 40", "19 21", "1 2")),
        ("n_vaf Mutation_Status", ("0 NA", "0.4 NA", "0.4 Somatic")),
    ],
)
def test_a_table_row_is_left_out_if_the_normal_has_the_allele(maf, columns, rows):
    path = maf(columns, *rows)
    assert (kept(path), read(path).left_out) == ([1, 3], {"germline or not somatic": 1})


def test_the_tumours_fractions_show_that_the_normals_are_percentages(maf):
    assert kept(maf("VAF Normal_VAF", "30 0", "45 0.5")) == [1, 2]


def test_the_normals_reads_count_for_more_than_a_fraction_that_may_be_a_percentage(maf):
    assert kept(maf("n_ref_count n_alt_count n_vaf", "995 5 0.5", "50 50 0.5")) == [1]


def test_a_percentage_with_its_sign_is_not_divided_again_beside_bare_ones(maf):
    assert read(maf("VAF", "30", "45%")).calls["fraction"].tolist() == pytest.approx([0.3, 0.45])
