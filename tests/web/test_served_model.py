"""What the server asks of the Python interface, without a server."""

import gzip
import random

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


@pytest.mark.parametrize(
    ("files", "option"),
    [("clinical/fusions/*", "fusions"), ("clinical/segments/*", "segments"), ("mutations/vcf2maf/*", "mutations")],
)
def test_real_files_are_recognised(files, option, data):
    assert {recognise(str(path))["option"] for path in (data / "formats").glob(files)} == {option}


def test_a_sheet_without_a_sample_column_is_told_to_have_one(tmp_path):
    (tmp_path / "week.csv").write_text("Case,Sex,Age\nS1,F,61\n")
    assert "with the name 'sample'" in recognise(str(tmp_path / "week.csv"))["problem"]
