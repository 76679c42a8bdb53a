"""What became of each row is in the JSON, on the page and in the cohort. All the patients here are made up."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest

import cupdask
from cupdask.cohort.store import open_cohort
from cupdask.errors import InputError

MAF = pd.DataFrame(
    [
        ["KRAS", 12, 25398284, "C", "T", "p.G12D", "PASS", "Somatic", 30, 70],
        ["KRAS", 12, 25398284, "C", "T", "p.G12D", "PASS", "Somatic", 30, 70],
        ["TP53", 17, 7577120, "C", "T", "p.R273H", "PASS", "Somatic", "", ""],
        ["BRAF", 7, 140453136, "A", "T", "p.V600E", "weak_evidence", "Somatic", 2, 98],
        ["BRCA2", 13, 32906729, "A", "C", "p.N372H", "PASS", "Germline", 50, 50],
        ["CHEK2", 22, 29121087, "A", "G", "p.I157T", "germline;weak_evidence", "", 50, 50],
    ],
    columns="gene chrom pos ref alt HGVSp FILTER Mutation_Status t_alt_count t_ref_count".split(),  # noqa: SIM905
).assign(sample="S1", build="GRCh37", Variant_Classification="Missense_Mutation")
FUSIONS = pd.DataFrame({"fusion": ["EML4::ALK", "BRD4::NUTM1"], "detected": ["no", "yes"]})
INPUTS = {"sample": "S1", "assay": "IMPACT410", "mutations": MAF, "fusions": FUSIONS}
LEDGER = [
    ("mutations", "used", None, None, 2),
    ("mutations", "left_out", "the row repeats another", None, 1),
    ("mutations", "left_out", "failed the caller's filter", "BRAF V600E", 1),
    ("mutations", "left_out", "germline or not somatic", None, 1),
    ("mutations", "left_out", "failed the caller's filter", None, 1),
    ("fusions", "left_out", "not detected", "EML4::ALK fusion", 1),
    ("fusions", "used", None, "BRD4::NUTM1 fusion", 1),
]


def lines_of(out):
    lines = [json.loads(line) for line in (out / "predictions.jsonl").read_text().splitlines()]
    for line in lines:
        jsonschema.validate(line, cupdask.predictions_schema())
    return lines


def entries(line):
    return [tuple(entry[key] for key in ("kind", "fate", "reason", "text", "count")) for entry in line["ledger"]]


def all_text(out):
    return "".join(path.read_text() for path in out.rglob("*") if path.is_file())


def test_the_json_and_the_page_say_what_was_left_out_and_name_nothing_inherited(tmp_path):
    cupdask.predict("pan-cancer", out=tmp_path, **INPUTS)
    assert entries(*lines_of(tmp_path)) == LEDGER
    page = (tmp_path / "reports/S1.html").read_text()
    assert all(
        words in page for words in ("BRAF V600E and 1 more", "not detected): EML4::ALK", "BRD4::NUTM1", "germline")
    )
    assert not any(word in all_text(tmp_path) for word in ("N372H", "I157T"))


def test_a_cohort_keeps_the_ledger_and_the_fractions_through_a_withdrawal_and_a_compaction(tmp_path):
    cohort, others = tmp_path / "cohort", pd.concat([MAF.assign(sample=name) for name in ("A", "B")])
    cupdask.ingest(cohort, mutations=others.drop(columns=["t_alt_count", "t_ref_count"]).replace("p.V600E", "p.V600K"))
    cupdask.ingest(cohort, **INPUTS)
    cupdask.withdraw(cohort, samples=pd.DataFrame({"sample": ["A"]}))
    cupdask.compact(cohort)
    cupdask.predict("pan-cancer", cohort, out=tmp_path / "out", no_reports=True)
    other, own = lines_of(tmp_path / "out")
    assert entries(own) == LEDGER
    assert entries(other)[2][3] == "BRAF V600K"
    (block,) = open_cohort(cohort).everyone().blocks
    fractions = block.read_calls(["gene", "fraction"]).sort_values(["row", "gene"], key=lambda own: own.astype(str))
    np.testing.assert_allclose(fractions["fraction"], [np.nan, np.nan, 0.3, np.nan], rtol=1e-6)


def test_the_page_shows_each_typed_line_beside_its_reading_but_no_germline_one(tmp_path):
    typed = ["K-RAS p.(Gly12Asp)", "BRAF wild type", "TMB 14 muts/Mb", "BRCA2 S1982fs germline"]
    cupdask.predict("pan-cancer", sample="S1", finding=typed, out=tmp_path)
    (line,) = lines_of(tmp_path)
    assert [(entry["text"], entry["read_as"]) for entry in line["ledger"]] == [
        (typed[0], "KRAS G12D"),
        (typed[1], None),
        (typed[2], "TMB 14 per megabase"),
        (None, None),
    ]
    assert all(text in (tmp_path / "reports/S1.html").read_text() for text in typed[:3])
    assert "S1982" not in all_text(tmp_path)


def test_lines_that_are_not_understood_stop_one_patient_and_refuse_only_their_own_in_a_batch(tmp_path):
    lines = ["KRAS peculiar", "TP53 R175H", "APC odd", "IDH1 R132H"]
    with pytest.raises(InputError, match=r"(?s)line 1, 'KRAS peculiar.*line 3, 'APC odd"):
        cupdask.predict("pan-cancer", finding=lines, out=tmp_path / "one")
    batch = pd.DataFrame({"sample": list("AAAB"), "finding": lines})
    with pytest.raises(InputError, match="2 lines were not understood"):
        cupdask.ingest(tmp_path / "cohort", findings=batch)

    table = cupdask.predict("pan-cancer", findings=batch, out=tmp_path / "batch")
    assert table["status"].tolist() == ["refused", "called"]
    assert table["flag_codes"][0] == "not_understood"
    refused = pd.read_csv(tmp_path / "batch/predictions.tsv", sep="\t").iloc[0]
    assert refused[["call", "top1", "p1", "top2", "p2", "top3", "p3", "prediction_set"]].isna().all()
    assert pd.read_csv(tmp_path / "batch/probabilities.tsv", sep="\t").iloc[0, 1:].sum() == pytest.approx(1, abs=1e-4)


def test_markers_that_contradict_each_other_in_two_files_are_left_out(tmp_path):
    (tmp_path / "P.txt").write_text("KRAS G12D; MSI-High\nTMB 30\n")
    model = cupdask.load_model("pan-cancer")
    (record,) = model.records(finding=["MSS", "TMB high"], findings=tmp_path / "P.txt", sample="P")
    assert {(entry["fate"], entry["text"], entry["read_as"] or entry["reason"]) for entry in record["ledger"]} == {
        ("used", "KRAS G12D; MSI-High", "KRAS G12D"),
        ("left_out", "KRAS G12D; MSI-High", "two results contradict each other"),
        ("left_out", "MSS", "two results contradict each other"),
        ("used", "TMB 30", "TMB 30 per megabase"),
        ("used", "TMB high", "TMB high"),
    }


def test_a_note_counts_only_the_rows_of_the_sheets_samples(tmp_path):
    findings = pd.DataFrame({"sample": ["P1", "P1", "P2"], "finding": ["KRAS G12D", "MYC gain", "MYC gain"]})
    notes = cupdask.ingest(tmp_path / "cohort", findings=findings, samples=pd.DataFrame({"sample": ["P1"]})).notes
    assert "Left out 1 row of findings: a gain that is not shown to be an amplification." in notes
