"""What the server asks of the Python interface, without a server."""

import gzip
import json
import random
import re

import pandas as pd
import pytest

from cupdask.errors import InputError
from cupdask.models.store.folder import PACKAGED
from cupdask.readers.clinical.histology import histology_of
from cupdask.web import worker
from cupdask.workflow.served_model import ServedModel, recognise
from tests.web.server import nearly

LINES = (
    *("KRAS G12D", "TP53 R175H 34%", "ERBB2 amplification", "EML4::ALK", "BRAF V600E, TERT promoter", '"APC R1450*"'),
    *("MSS", "MSI-High", "TMB 24 mut/Mb", "BRCA2 S1982fs germline", "PD-L1 50%", "EGFR not detected", "NA"),
)
ODD_LINES = ("negative", "KRAS gibberish", ",,,", "# a remark", "finding", "sample", "KRAS\tG12C\nMSS")
FACTS = {
    "sample": ("P1", "P1", "tumor", "NA", "a b"),
    "sex": ("F", "male", "U"),
    "age": ("61", "90+", "61,5"),
    "biopsy_site": ("liver", "Liver", "bone", "the moon", "NA"),
    "histology": ("SCC", "adenocarcinoma"),
    "consider": ("lung", ["colon", "ovary"]),
    "assay": ("IMPACT410", "impact410", "ours", "WES"),
    "specimen": ("plasma", "FFPE"),
}


@pytest.fixture(scope="module")
def served():
    return ServedModel(PACKAGED["pan-cancer"])


def made_up_patients(seed, n_patients):
    chance = random.Random(seed)
    return [
        {
            "finding": chance.sample(LINES, chance.randint(1, 4))
            + [chance.choice(ODD_LINES)] * (chance.random() < 0.3),
            **{name: chance.choice(values) for name, values in FACTS.items() if chance.random() < 0.4},
        }
        for _ in range(n_patients)
    ]


def alone(served, patient):
    try:
        return served.records(**patient)
    except InputError as error:
        return str(error)


def test_patients_who_are_answered_together_get_what_each_would_alone(served, monkeypatch):
    patients, asked, records = made_up_patients(0, 24), [], served.records
    expected = [alone(served, patient) for patient in patients]
    monkeypatch.setattr(served, "records", lambda **keywords: asked.append(keywords) or records(**keywords))
    together = served.records_of_each(patients)
    assert [str(one) if isinstance(one, InputError) else one for one in together] == nearly(expected)
    assert len(asked) <= len(patients) - 5


def test_a_fault_is_told_without_its_message_and_only_to_its_own_patient(served, monkeypatch):
    def records_of_each(patients):
        return [[{"sample": patient["sample"], "age": int(patient["age"])}] for patient in patients]

    monkeypatch.setattr(served, "records_of_each", records_of_each)
    requests = [{"keywords": {"sample": "P1", "age": age}} for age in ("FAMILYNAME", "61")]
    events = dict(worker._events(served, "typed", requests))
    assert events[0]["status"] == 500
    assert "FAMILYNAME" not in events[0]["detail"]
    assert events[1] == {"result": [{"sample": "P1", "age": 61}]}


def test_lines_are_read_in_the_light_of_each_other(served):
    lines = served.read_lines(["HER2 amp", "NA", "MSS", "MSI-High", "KRAS G12C", "negative"])
    assert [line["fate"] for line in lines] == ["used", "left_out", "left_out", "left_out", "used", "not_understood"]
    assert lines[0]["words"] == "ERBB2 amplification"


@pytest.mark.parametrize(
    ("line", "suggestion"),
    [
        ("EGRF L858R", "EGFR L858R"),
        ("HPV postive", "HPV positive"),
        ("BRAF V600E not detectd", "BRAF V600E not detected"),
        ("PIK3CA", "PIK3CA mutation"),
        ("KRAS G12C xyzzy", None),
        ("KRAS G12C", None),
    ],
)
def test_a_slip_gets_a_spelling_that_is_understood(line, suggestion, served):
    assert served.read_lines([line])[0]["suggestion"] == suggestion


@pytest.mark.parametrize("name", PACKAGED)
def test_a_packaged_model_has_its_facts_and_understands_its_completions(name):
    served = ServedModel(PACKAGED[name])
    facts = served.facts()
    assert len(facts["types"]) == len(served.types)
    assert all(row["right_calls"] <= row["calls"] <= row["tumours"] for row in facts["tested"])
    assert facts["limits"][0].startswith("Any other type")
    assert not any("](" in limit for limit in facts["limits"])
    completions = facts["completions"]
    assert all(map(histology_of, completions["histology"]))
    (record,) = served.records(finding=f"{completions['finding'][0]} mutation", consider=completions["consider"])
    assert record["measured"] == ["findings"]


def test_each_kind_of_file_is_told_by_its_content(files, tmp_path):
    for option, path in files.items():
        (tmp_path / "file.gz").write_bytes(gzip.compress(path.read_bytes()))
        assert recognise(str(tmp_path / "file.gz"))["option"] == option


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("EML4::ALK fusion\nKRAS G12C\n", "findings"),
        ("gene,alteration,VAF\n" + "".join(f"TP53,R{codon}H,0.3\n" for codon in range(1, 99)), "findings"),
        ("##fileformat=VCFv4.2\n", "mutations"),
        ("sample,age\n" + "".join(f"P{age},{age}\n" for age in range(20, 200)), "samples"),
        ("sample\nP1\nP2\n", "samples"),
        ("Dear colleague,\nthank you for the referral.\n", None),
        ("", None),
        ("\0\1\2\x89PNG", None),
    ],
)
def test_a_file_is_recognised_or_its_problem_is_told(text, option, tmp_path):
    (tmp_path / "file.txt").write_text(text)
    guess = recognise(str(tmp_path / "file.txt"))
    assert (guess["option"], bool(guess["problem"])) == (option, option is None)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_expression_that_is_no_text_is_recognised(suffix, files, tmp_path):
    table, path = pd.read_csv(files["expression"]), tmp_path / f"levels.{suffix}"
    table.to_parquet(path, index=False) if suffix == "parquet" else table.to_excel(path, index=False)
    assert recognise(str(path))["option"] == "expression"


@pytest.mark.parametrize(
    ("files", "option"),
    [("clinical/fusions/*", "fusions"), ("clinical/segments/*", "segments"), ("mutations/vcf2maf/*", "mutations")],
)
def test_real_files_are_recognised(files, option, data):
    assert {recognise(str(path))["option"] for path in (data / "formats").glob(files)} == {option}


def report_text(served, unticked=(), **keywords):
    page = served.answers(keywords, 1).report(unticked)["page"]
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.S).split())


def test_unticked_lines_that_are_no_findings_are_only_counted_and_make_no_trial(served):
    unticked = ["PD-L1 TPS 60% Jane Doe", "Diagnosis: a rash", "DOB: 1/2/1950", "PD-L1 TPS 60%"]
    report = served.answers({"finding": ["KRAS G12C"]}, 1).report(unticked)
    assert not re.search("Jane|a rash|1/2/1950|PD-L1|A trial", str(report))
    assert "Unticked as no finding, and not understood: 3 lines." in report["page"]


def test_a_trial_names_the_unticked_findings_as_they_were_read(served):
    text = report_text(served, ["HER2 amp", "BRCA2 S1982fs germline", "Jane Doe"], finding=["KRAS G12C"])
    assert "A trial, and not the whole list. Left out on purpose: ERBB2 amplification. " in text


def test_a_refusal_gives_its_cause_apart_from_its_notes(served):
    text = report_text(served, finding=["BRCA2 S1982fs germline", "MSI-High", "TMB 25 mut/Mb"])
    assert (
        "Why: None of the findings is one that the model knows. 1 line did not count: germline or not somatic. "
        "Note: TMB not used: it adds nothing for an MSI-high tumour."
    ) in text


def test_a_refusal_names_the_alteration_that_stops_the_call(served):
    breast = ["PIK3CA H1047R", "GATA3 frameshift", "CDH1 Q23*"]
    text = report_text(served, finding=[*breast, "ETV6::NTRK3", "SS18::SSX1"], sex="F")
    assert "ETV6::NTRK3 fusion points to" in text
    assert "Why: The SS18::SSX1 fusion stops the call." in text


def test_fusions_alone_are_refused_with_a_remedy_and_a_defining_one_heads_the_report(served, write):
    text = report_text(served, fusions=write("P1.tsv", "sample gene1 gene2", "P1 TMPRSS2 ERG"))
    assert re.search("TMPRSS2::ERG fusion points to prostate cancer.*Refused.*add the DNA report.*Read Fusions", text)


def test_programs_are_told_of_a_defining_fusion_too_when_there_is_no_answer(served, write):
    (record,) = served.records(fusions=write("P1.tsv", "sample gene1 gene2", "P1 TMPRSS2 ERG"), histology="melanoma")
    assert [flag["code"] for flag in record["flags"]] == ["not_measured", "defining_alteration"]


@pytest.mark.parametrize("name", ["Jane Doe", "DOE, JANE", "Jos\u00e9 Q. Garc\u00eda"])
def test_a_name_within_a_line_that_is_not_understood_reaches_no_result(served, name):
    table = pd.DataFrame({"sample": ["A", "B"], "finding": [f"PD-L1 TPS 60% {name}", "KRSA Exon Deletion"]})
    named, misspelt = map(json.dumps, served.records(findings=table))
    assert "not shown" in named
    assert not re.search("doe|jane|jos|garc", named.replace("does", ""), re.IGNORECASE)
    assert "KRSA Exon Deletion" in misspelt


def test_an_unused_tmb_has_the_one_cause_that_applies(served, files):
    for keywords, cause in (
        ({"specimen": "plasma"}, "in plasma it is on another scale"),
        ({"mutations": files["mutations"]}, "the file of mutations shows it already"),
    ):
        (record,) = served.records(finding=["KRAS G12C", "TMB 4"], **keywords)
        assert f"TMB not used: {cause}" in [flag["text"] for flag in record["flags"]]


def test_a_differential_that_is_not_understood_needs_no_terminal_to_mend(served):
    with pytest.raises(InputError, match="such as lung, or one of the model's types, or 'other'"):
        served.answers({"finding": ["KRAS G12C"], "consider": ["xyzzy"]}, 1)


def test_findings_that_define_a_diagnosis_come_first_then_the_commonest_and_no_silent_one(served):
    text = report_text(served, finding=["AXL I383T", "IRS2 silent", "NPM1 W288fs", "TP53 R175H"])
    assert "Findings given NPM1 W288fs TP53 R175H AXL I383T What was measured" in text


def test_the_report_explains_what_may_seem_to_differ_from_the_input(served):
    text = report_text(served, finding=["MET exon 14 skipping", "EGFRvIII", "BRCA2 S1982fs germline"])
    assert "1 line, not listed, to keep inherited variants private" in text
    assert "includes exon 14 skipping. A “rearrangement” lies within one gene, as EGFRvIII does." in text
    assert "so one left out may be likelier" in text


@pytest.mark.parametrize(("ref", "alt"), [("AC", "TT"), ("A", "T")])
def test_more_mutations_than_rows_are_explained(served, ref, alt):
    row = {"sample": "P", "gene": "BRAF", "chromosome": "7", "position": 140453136, "ref": ref, "alt": alt}
    text = report_text(served, mutations=pd.DataFrame([row]), assay="IMPACT410")
    assert ("counts as one mutation for each base" in text) == (len(ref) > 1)


def test_a_sheet_without_a_sample_column_is_told_to_have_one(tmp_path):
    (tmp_path / "week.csv").write_text("Case,Sex,Age\nS1,F,61\n")
    assert "with the name 'sample'" in recognise(str(tmp_path / "week.csv"))["problem"]
