import gzip
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupdask
from cupdask.errors import InputError
from cupdask.evidence.ledger import INCOMPLETE
from cupdask.readers.findings.tables import finding_name
from cupdask.readers.laboratories import documents
from cupdask.readers.laboratories.formats import read_lab_report
from cupdask.readers.laboratories.report import MOST_ROWS, LabReport, SmallVariant
from tests.readers import lab_layouts as labs
from tests.readers.lab_layouts import LAYOUTS, LUNG


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / labs.NAME

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_lab_report(str(path))

    return read


def names(report):
    return [finding_name(finding) for finding in report.findings]


def unread(report):
    return [name for fate, _, name in report.entries if fate == "not_understood"]


def edited(name, old, new):
    text = LAYOUTS[name].write(LUNG)
    assert old in text
    return text.replace(old, new)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_format_is_told_by_its_content_however_the_file_was_saved(tmp_path, read, name):
    text, path = LAYOUTS[name].write(LUNG), tmp_path / "upload.gz"
    path.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    assert cupdask.lab_report_format(path) == LAYOUTS[name].format
    assert read_lab_report(str(path)).entries == read(text).entries
    assert "KRAS G12C" in names(read(text))


@pytest.mark.parametrize(
    "content", [b"%PDF-1.4", b"gene\talteration\n", b"##fileformat=VCFv4.2\n", b"{}", b"<a/>", b"\xff\1"]
)
def test_any_other_file_has_no_format(tmp_path, content):
    (tmp_path / "upload").write_bytes(content)
    assert cupdask.lab_report_format(tmp_path / "upload") is None


def test_xml_is_read_in_the_encoding_that_it_declares(read):
    for encoding in ("ISO-8859-1", "UTF-16"):
        text = edited("foundation", "UTF-8", encoding).replace(labs.GIVEN, "\N{LATIN SMALL LETTER E WITH ACUTE}")
        assert read(text.encode(encoding)).age == str(labs.AGE)


def test_tso500_may_have_passed_through_a_spreadsheet(read):
    saved = labs.tso500(LUNG).replace("\t", ";").replace("4.1", "4,1").replace("6.3", "6,3")
    assert names(read(saved)) == names(read(labs.tso500(LUNG)))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("foundation", "<variant-report ", '<variant-report xsi:schemaLocation="variant-report-external-3.0.xsd" '),
        ("foundation", "short-variant", "small-variant"),
        ("foundation", "<short-variant ", "<variant "),
        ("tempus_3", "3.3.0", "4.0.0"),
        ("tempus_3", "3.3.0", "1.4.0"),
        ("tempus_3", "biologicallyRelevant", "clinicallyRelevant"),
        ("tempus_3", '"variants"', '"rows"'),
        ("tempus_1", "somaticBiologicallyRelevantVariants", "somaticRelevantVariants"),
        ("caris_json", "testResults", "outcomes"),
        ("tso500", "P-Dot Notation", "Protein"),
        ("tso500", "[Gene Amplifications]", "[Gene Changes]"),
        ("tso500", "[Fusions]\t\t\t\t\t\t\t\t\t\t\nGene Pair", "[Joins]\nPartners"),
        ("oncomine", "FUNC=", "ANNOTATION="),
        ("orange_5", "somaticVariants", "smallVariants"),
        ("orange_4", "V37", "V39"),
    ],
)
def test_an_unknown_version_says_what_to_ask_for(read, name, old, new):
    with pytest.raises(InputError, match=r"version that cupdask does not know\. Ask the laboratory for"):
        read(edited(name, old, new))


@pytest.mark.parametrize(
    ("name", "old", "new", "gene"),
    [
        ("foundation", 'type="loss"', 'type="imbalance"', "CDKN2A"),
        ("foundation", '"Q37*"', f'"{labs.NAME}"', "STK11"),
        ("tempus_3", '"fusions"', '"inversions"', ""),
        ("caris_xml", "Amplified", "Gained", "NKX2-1"),
        ("orange_4", "FULL_GAIN", "SOME_GAIN", "NKX2-1"),
        ("fhir_json", "SO:0001743", "SO:0000001", "CDKN2A"),
    ],
)
def test_a_row_in_new_words_is_not_understood(read, name, old, new, gene):
    text = edited(name, old, new)
    assert unread(read(text)) == [f"a row of {gene}" if gene else "a row"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("foundation", "<variant-report ", "<variant-report/><variant-report "),
        ("fhir_json", '"Practitioner"', '"Patient"'),
        ("oncomine", f"FORMAT\t{labs.RECORD}", f"FORMAT\t{labs.RECORD}\tOTHER"),
        ("tso500", "[MSI]", "[Analysis Details]"),
    ],
)
def test_a_file_of_several_patients_is_refused(read, name, old, new):
    with pytest.raises(InputError, match="several patients"):
        read(edited(name, old, new))


def test_entities_are_neither_expanded_nor_fetched(read, tmp_path):
    (tmp_path / "site.txt").write_text("Lung")
    for declared in ('<!ENTITY site "Lung">', f'<!ENTITY site SYSTEM "{(tmp_path / "site.txt").as_uri()}">'):
        text = edited("foundation", "Liver", "&site;").replace("?>", f"?><!DOCTYPE report [{declared}]>")
        with pytest.raises(InputError, match="DOCTYPE"):
            read(text)


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        ("<a>" * 65 + "</a>" * 65, "more than 64 deep"),
        ('{"a":' * 65 + "1" + "}" * 65, "more than 64 deep"),
        ('{"a":' + "[" * 100_000, "more than 64 deep"),
        ('{"a":[' + "{}," * 1_000_000 + "1]}", "more than 1,000,000 elements"),
    ],
    ids=["deep XML", "deep JSON", "deeper than Python's stack", "wide JSON"],
)
def test_a_file_past_a_limit_of_its_shape_is_refused(read, content, limit):
    with pytest.raises(InputError, match=limit):
        read(content)


def test_the_limits_hold_for_what_a_file_unpacks_to(tmp_path, read, monkeypatch):
    for start, mebibytes in ((b"<a>", 32), (b"{", 128)):
        (tmp_path / "a.gz").write_bytes(gzip.compress(start) + gzip.compress(b" " * 2**20) * mebibytes)
        with pytest.raises(InputError, match=f"more than {mebibytes} MiB"):
            read_lab_report(str(tmp_path / "a.gz"))
    assert cupdask.lab_report_format(tmp_path.joinpath("a.gz").rename(tmp_path / "b")) is None
    with pytest.raises(InputError, match="more than 20,000 findings"):
        read(labs.foundation(replace(LUNG, mutations=LUNG.mutations[:1] * (MOST_ROWS + 1))))
    monkeypatch.setattr(documents, "MOST_ELEMENTS", 10)
    with pytest.raises(InputError, match="more than 10 elements"):
        read(labs.foundation(LUNG))


@given(st.sampled_from(list(LAYOUTS)), st.floats(0, 1), st.integers(0, 40), st.text(max_size=5))
def test_a_damaged_file_gives_a_report_or_a_message_and_quotes_nothing_personal(read, name, at, n_cut, inserted):
    text = LAYOUTS[name].write(LUNG)
    start = int(at * len(text))
    try:
        report = read(text[:start] + inserted + text[start + n_cut :])
        said = str((report.entries, report.findings, report.assay))
    except InputError as error:
        said = str(error)
    assert not any(word in said for word in labs.PERSONAL)


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        (SmallVariant("KRAS", "NP_004976.2:p.(Gly12Asp)"), "KRAS G12D"),
        (SmallVariant("kras", "", "NM_004985.5:c.35G>A"), "KRAS G12D"),
        (SmallVariant("MTOR", "NM_004958.3:c.2997C>T(p.(Asn999=))"), "MTOR N999="),
        (SmallVariant("KMT2C (MLL3)", "p.?", "c.100+1G>A"), "KMT2C splice site"),
        (SmallVariant("MET", "", "c.3028+3A>G", "intron_variant"), "MET splice site"),
        (SmallVariant("TP53", "p.T125T", "c.375G>A", "splice_site"), "TP53 splice site"),
        (SmallVariant("TERT", place="chr5:1295250"), "TERT promoter"),
        (SmallVariant("APC", "", "c.4348C>T", "stop_gained"), "APC truncation"),
        (SmallVariant("APC", "", "c.4348C>T"), "APC mutation"),
        (SmallVariant("APC", "", "c.100+50C>T"), None),
    ],
)
def test_a_variant_is_read_from_the_most_telling_of_its_fields(variant, expected):
    assert [finding_name(one) for one in variant.read().findings] == [expected] * bool(expected)


def test_a_silent_change_or_terts_common_variant_is_no_hot_spot():
    variants = SmallVariant("KRAS", "p.G12="), SmallVariant("TERT", "", "c.-245T>C", "upstream", "chr5:1295349")
    assert not any(variant.is_hot_spot for variant in variants)


@pytest.mark.parametrize(
    ("pair", "genes"),
    [
        ("NKX2-1-ALK", ("NKX2-1", "ALK")),
        ("BRAF-HLA-A", ("BRAF", "HLA-A")),
        ("CD74-GOPC;ROS1", ("CD74", "ROS1")),
        ("PPARG/AC000001.1-PAX8", ("PPARG", "PAX8")),
    ],
)
def test_a_hyphen_within_a_genes_name_does_not_divide_a_fusion(pair, genes):
    (report := LabReport()).add_joined_fusion(pair)
    assert [(one.gene, one.partner) for one in report.findings] == [genes]


@pytest.mark.parametrize("score", ["-1", "<5", "12 per exome", "NaN", "1e999"])
def test_a_burden_that_is_no_plain_rate_is_not_used(score):
    (report := LabReport()).add_burden(score, score)
    assert not report.findings


def test_a_date_in_doubt_gives_no_age_and_the_ledger_says_so(read):
    report = read(edited("foundation", labs.BORN, "06/05/1957"))
    assert report.age == ""
    assert "Age" in [name for _, _, name in report.entries]


def test_an_older_foundation_report_is_read_from_its_printed_findings(read):
    def gene(name, alteration, properties=""):
        listed = f"<Name>{alteration}</Name><AlterationProperties>{properties}</AlterationProperties>"
        return f"<Gene><Name>{name}</Name><Alterations><Alteration>{listed}</Alteration></Alterations></Gene>"

    two = '<AlterationProperty name="R132H" dnaFraction="31"/><AlterationProperty name="R20Q" isEquivocal="true"/>'
    genes = [gene("IDH1", "R132H, R20Q", two), gene("CDKN2A/B", "loss"), gene("EGFR", "wildtype")]
    genes += [gene("Microsatellite status", "MS-Stable"), gene("Tumor Fraction", "Cannot Be Determined")]
    uncertain = '<VariantProperties><VariantProperty geneName="CDKN2A/B" variantName="A20T"/></VariantProperties>'
    report = read(
        f"<ResultsReport><FinalReport><Genes>{''.join(genes)}</Genes>{uncertain}</FinalReport></ResultsReport>"
    )
    assert names(report) == ["IDH1 R132H", "CDKN2A loss", "CDKN2B loss", "MSI stable", "CDKN2A A20T"]
    assert (next(iter(report.findings.values())), unread(report)) == (0.31, [])


def test_oncomine_keeps_a_hot_spot_that_is_not_marked_and_only_the_isoforms_that_skip_exons(read):
    text = labs.oncomine(labs.Tumour(inherited=LUNG.mutations[:2]))
    for name in ("MET-MET.M13M14.WT_1", "MET-MET.M13M15_1", "EGFR-EGFR.E1E8.DelPositive_1", "BRAF.B1B2"):
        text += f"chr7\t1\t{name}\tA\t.\t.\tPASS\tSVTYPE=RNAExonVariant;READ_COUNT=900\tGT:GQ\t./.:.\n"
    assert names(read(text))[:-2] == ["KRAS G12C", "MET splice site", "EGFR rearrangement"]
    assert names(read(text.replace("QC=PASS", "QC=FAIL")))[:-2] == ["KRAS G12C"]


def test_fhir_with_many_variants_of_no_stated_origin_keeps_only_hot_spots(read):
    for n_inherited, n_kept in ((3, 4), (1000, 1)):
        text = labs.fhir_json(labs.Tumour(LUNG.mutations[:1], inherited=labs.inherited_variants(n_inherited)))
        unmarked = text.replace("LA6683-2", "LA18197-6").replace("LA6684-0", "LA18197-6")
        assert sum(finding.is_mutation for finding in read(unmarked).findings) == n_kept


def test_fhir_takes_no_site_from_a_diagnosis_code_and_reads_a_fusion_in_words(read):
    bundle = json.loads(edited("fhir_json", '"code": "10200004"', '"system": "http://hl7.org/fhir/sid/icd-10"'))
    bundle["entry"][-3]["resource"]["component"] = [{"valueCodeableConcept": {"text": "KIF5B-RET fusion"}}]
    report = read(json.dumps(bundle))
    assert report.site == ""
    assert "KIF5B::RET fusion" in names(report)


@pytest.mark.parametrize(
    ("value", "fate"),
    [
        ({"valueCodeableConcept": {"coding": [{"code": "10828004", "display": "Positive (qualifier)"}]}}, "used"),
        ({"valueCodeableConcept": {"coding": [{"code": "LA18198-4"}]}}, "left_out"),
        ({"valueCodeableConcept": {"coding": [{"code": "LA11884-6"}]}}, "left_out"),
        ({"dataAbsentReason": {"text": "error"}}, "left_out"),
        ({"valueCodeableConcept": {"text": "vorhanden"}}, "not_understood"),
        ({}, "not_understood"),
    ],
)
def test_a_fhir_variant_with_a_value_in_unknown_words_is_not_taken_for_absent(read, value, fate):
    bundle = json.loads(labs.fhir_json(LUNG))
    kras = next(entry["resource"] for entry in bundle["entry"] if "KRAS" in str(entry))
    del kras["valueCodeableConcept"]
    kras |= value
    report = read(json.dumps(bundle))
    assert ("KRAS G12C" in names(report)) == (fate == "used")
    assert unread(report) == ["a row of KRAS"] * (fate == "not_understood")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("tso500", "Coding Region", "Number of Passing Eligible Variants\t6\nCoding Region"),
        ("orange_5", '"PASS"', '"WARN_LOW_PURITY"'),
        ("fhir_json", '"final"', '"partial"'),
        ("foundation", '"Pass"', '"Qualified"'),
    ],
)
def test_a_report_that_shows_that_it_may_lack_findings_is_marked(read, name, old, new):
    reports = read(LAYOUTS[name].write(LUNG)), read(edited(name, old, new))
    assert [any(reason == INCOMPLETE for _, reason, _ in report.entries) for report in reports] == [False, True]


@pytest.mark.parametrize(
    ("n_sites", "percent", "expected"),
    [(40, 9.9, ["MSI stable"]), (125, 10, []), (125, 19.9, []), (125, 20, ["MSI high"]), (39, 60, [])],
)
def test_tso500s_msi_counts_only_where_laboratories_would_agree(read, n_sites, percent, expected):
    text = edited("tso500", "Sites\t125", f"Sites\t{n_sites}").replace("Sites\t2.4", f"Sites\t{percent}")
    assert [name for name in names(read(text)) if "MSI" in name] == expected


def test_tso500_of_plasma_has_its_own_names_for_sections(read):
    text = edited("tso500", "[Fusions]", "[DNA Fusions]").replace("Gene Amplifications", "Copy Number Variants")
    report = read(text.replace("500 -", "500 ctDNA -"))
    assert (report.specimen, names(report)) == ("plasma", names(read(labs.tso500(LUNG))))


def test_exons_that_a_spreadsheet_made_a_date_are_not_understood(read):
    text = labs.tso500(LUNG).replace("\nNA\t", "\nEGFR\t02-Jul")
    assert unread(read(text)) == ["a row of EGFR"]


_COLO829 = ["SF3B1 P718L", "PTEN loss", "MSI stable"]
_MINIMAL = ["SF3B1 P718L", "SMAD4 loss", "TMPRSS2::ETV4 fusion", "HPV positive"]
_AMPLIFIED = ["MYCN amplification", "MET amplification", "TMB 275.6 per megabase", "MSI high"]
_FUSED = ["EML4::ALK fusion", "PPARG::PAX8 fusion", "CD74::ROS1 fusion", "MET splice site", "EGFR rearrangement"]


@pytest.mark.parametrize(
    ("file", "n_findings", "some"),
    [
        ("colo829_v3.8.orange.json", 4, _COLO829),
        ("colo829_v4.1.orange.json", 4, _COLO829),
        ("colo829_v5.orange.json", 4, _COLO829),
        ("minimal_v4.1.orange.json", 7, _MINIMAL),
        ("minimal_v5.orange.json", 6, _MINIMAL),
        ("fhir_oncology_examples.xml", 2, ["TMB 25 per megabase", "MSI high"]),
        ("fhir_oncology_report.json", 12, ["PIK3CA H1047R", "CDKN2A A4_P11del", "IRS2 silent"]),
        ("foundation_sample.xml.gz", 48, ["BRAF V600E", "BCOR splice site", "CDK4 amplification", "NF1 truncation"]),
        ("tso500_dna_CombinedVariantOutput.tsv", 5, _AMPLIFIED),
        ("tso500_novariants_CombinedVariantOutput.tsv", 5, _AMPLIFIED),
        ("tso500_dragen_CombinedVariantOutput.tsv", 27, [*_FUSED, "STAG1 amplification", "MSI stable"]),
        ("tso500_rna_CombinedVariantOutput.tsv", 18, _FUSED),
    ],
)
def test_the_public_examples_give_their_findings(data, file, n_findings, some):
    report = read_lab_report(str(data / "formats/clinical/reports" / file))
    assert (len(report.findings), unread(report), report.failed) == (n_findings, [], False)
    assert set(some) <= set(names(report))
    assert report.has_dna == ("_rna_" not in file)
