"""The dossier of a packaged model. Each simulated tumour is a typed list whose answer is plain."""

import hashlib
import json
import re
from urllib.parse import unquote

import pandas as pd
import pytest
from scipy.stats import binomtest

import cupdask
from cupdask.cli import display

MARKUP = "=<img src=x>#?%41"
BOWEL = ["APC R1450*", "APC R876*", "KRAS G12D", "TP53 R175H", "SMAD4 R361H"]
GLIOMA = ["IDH1 R132H", "TP53 R273C", "ATRX R1426*"]
VAGUE = ["TP53 R175H"]
CRC = "Colorectal cancer"
# sample, patient, label, sample type, findings, and what must become of it
CASES = [
    *((f"C{n}", f"RECORD{n}", CRC, "metastasis", BOWEL, "right") for n in range(4)),
    ("C0-again", "RECORD0", CRC, "primary", GLIOMA, "wrong"),
    ("G", "RECORD4", "GBM", "primary", GLIOMA, "right"),
    (MARKUP, "RECORD5", "Breast cancer", "primary", BOWEL, "wrong"),
    ("vague", "RECORD6", CRC, "primary", VAGUE, "unsure"),
    ("against-sex", "RECORD7", CRC, "primary", ["TMPRSS2-ERG fusion", "SPOP F133V", "AR T878A"], "refused"),
    ("in-group", "RECORD8", "Intestinal", "primary", BOWEL, "right"),
    ("off-group", "RECORD9", "Kidney", "primary", BOWEL, "wrong"),
    ("rare", "RECORD10", MARKUP, "primary", GLIOMA, "wrong"),
    ("normal", "RECORD1", CRC, "normal", BOWEL, "normal"),
    ("unknown", "RECORD11", "", "metastasis", BOWEL, "unlabelled"),
    ("dropped", "RECORD12", "Pending", "primary", BOWEL, "label_dropped"),
    ("empty", "RECORD13", CRC, "primary", [], "no_evidence"),
]


def ingested(folder, cases, **columns):
    sheet = pd.DataFrame([case[:4] for case in cases], columns=["sample", "patient", "cancer_type", "sample_type"])
    findings = [(case[0], *line.split(" ", 1)) for case in cases for line in case[4]]
    sheet.assign(**columns).to_csv(folder / "FAMILYNAME-sheet.tsv", sep="\t", index=False)
    pd.DataFrame(findings, columns=["sample", "gene", "alteration"]).to_csv(folder / "FAMILYNAME.csv", index=False)
    cohort = folder / "FAMILYNAME.zarr"
    cupdask.ingest(cohort, samples=folder / "FAMILYNAME-sheet.tsv", findings=folder / "FAMILYNAME.csv")
    return cohort


def table(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False, na_values=[""]).replace(f"'{MARKUP}", MARKUP)


@pytest.fixture(scope="module")
def out(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dossier")
    (folder / "FAMILYNAME-map.csv").write_text("old,new\nPending,\n")
    sites = ["Liver" if case[3] == "metastasis" else "colon" for case in CASES]
    purities = [0.2, 0.19, *[""] * (len(CASES) - 2)]
    cohort = ingested(folder, CASES, biopsy_site=sites, purity=purities, sex="F", ward=MARKUP)
    options = {"label_map": folder / "FAMILYNAME-map.csv", "by": "ward", "cluster": client}
    cupdask.evaluate(cohort, model="pan-cancer", out=folder / "out", **options)
    return folder / "out"


def test_every_sample_has_one_fate_and_the_flow_adds_them_up(out):
    samples = table(out / "pan-cancer/samples.tsv").set_index("sample")
    assert samples["left_out"].fillna(samples["outcome"]).to_dict() == {case[0]: case[5] for case in CASES}
    flow = table(out / "pan-cancer/flow.tsv")
    steps = flow[flow["reason"].isna()].set_index("step")
    assert steps["samples"].tolist() == [16, 4, 12, 1, 1, 10, 6, 4]
    assert steps.loc["tested"].tolist()[2:] == [9, 2, 1, 11]
    assert flow.dropna(subset="reason").groupby("step")["samples"].sum().to_dict() == {"left_out": 4, "refused": 1}


def test_the_conclusion_counts_each_patient_once(out):
    dossier = json.loads((out / "metrics.json").read_text())["models"]["pan-cancer"]["dossier"]
    assert [dossier[key] for key in ("patients", "calls", "right_calls", "aim")] == [11, 9, 6, "falls_short"]
    assert dossier["interval"] == pytest.approx(binomtest(6, 9).proportion_ci())
    assert any("6 of 10 calls" in caution for caution in dossier["cautions"])
    assert not {CRC, "Glioma", "Breast cancer", "other"} & set(dossier["untested_types"])


def test_a_group_label_is_named_and_its_types_are_not_listed_as_untested(out):
    dossier = json.loads((out / "metrics.json").read_text())["models"]["pan-cancer"]["dossier"]
    kidney, bowel = dossier["groups"]["Kidney"], dossier["groups"]["Intestinal"]
    assert [kidney[key] for key in ("patients", "calls", "right_calls")] == [1, 1, 0]
    assert len(kidney["types"]) == 3
    tested = {"Glioma", "Breast cancer", *kidney["types"], *bowel["types"]}
    assert set(dossier["untested_types"]) == set(cupdask.info("pan-cancer")["types"]) - tested
    assert any("Intestinal (1 patient); Kidney (1 patient)" in caution for caution in dossier["cautions"])
    assert "Labels that were taken as groups" in (out / "report.html").read_text()


def test_a_type_without_patients_is_not_judged_and_both_counts_of_metastases_are_given(client, tmp_path, capsys):
    cases = [(f"S{n}", f"P{n}", CRC, "primary", GLIOMA if n < 2 else BOWEL) for n in range(6)]
    cases += [("again", "P5", CRC, "metastasis", BOWEL), ("group", "P6", "Intestinal", "metastasis", BOWEL)]
    metrics = cupdask.evaluate(ingested(tmp_path, cases), model="pan-cancer", out=tmp_path / "out", cluster=client)
    glioma = table(tmp_path / "out/pan-cancer/by_type.tsv").set_index("type").loc["Glioma"]
    assert glioma["calls"] == 2
    assert glioma[["aim", "more_right_calls"]].isna().all()
    cautions = " ".join(metrics["models"]["pan-cancer"]["dossier"]["cautions"])
    assert "type Glioma" not in cautions
    assert "no patient here is labelled with: Glioma (2 calls)" in cautions
    assert "metastasis for 1 of 7 patients (2 with further tumours" in cautions

    display.show("evaluate", metrics, {"out": "out"})
    printed = " ".join(capsys.readouterr().out.split())
    assert re.search(
        r"By tumour.* pan-cancer 7 .*further tumours labelled only with a group 1 .*By patient.*Of 7", printed
    )


def test_no_further_calls_are_asked_of_samples_for_which_any_call_is_wrong(out):
    summary = table(out / "pan-cancer/summary.tsv").set_index("part")
    rows = summary.loc[["Label: a type that the model lacks", "Normal tissue, counted apart"]]
    assert rows[["patients", "calls", "right_calls"]].to_numpy().tolist() == [[1, 1, 0]] * 2
    assert rows["more_right_calls"].isna().all()


def test_sensitivity_counts_the_refused_as_missed_and_a_group_confirms_no_type(out):
    bowel = table(out / "pan-cancer/by_type.tsv").set_index("type").loc[CRC]
    assert bowel[["patients", "found", "calls", "right_calls", "unconfirmed"]].tolist() == [6, 4, 6, 4, 1]
    assert bowel[["sensitivity_low", "sensitivity_high"]].tolist() == pytest.approx(
        binomtest(4, 6).proportion_ci(), abs=1e-5
    )


def test_strata_hide_a_primarys_site_and_keep_the_refused(out):
    strata = table(out / "pan-cancer/by_stratum.tsv").set_index(["by", "group"])["patients"]
    assert strata["site"].to_dict() == {"liver": 4, "(hidden: not a known metastasis)": 8}
    assert strata["purity band"].to_dict() == {"0% to 19%": 1, "20% to 39%": 1, "(unknown)": 10}
    assert strata["evidence"].to_dict() == {"findings": 11}
    assert strata["column ward"].to_dict() == {MARKUP: 11}


def test_inputs_have_digests_and_no_output_names_a_file_or_a_patient(out):
    digests = table(out / "pan-cancer/inputs.tsv").set_index("input")["digest"]
    assert digests["Label map"] == hashlib.sha256(b"old,new\nPending,\n").hexdigest()
    assert all(digest in (out / "report.html").read_text() for digest in digests)
    for path in (path for path in out.rglob("*") if path.is_file()):
        assert "FAMILYNAME" not in path.read_text()
        assert "RECORD" not in path.read_text() or path.parent.parent.name == "reports"


def test_each_wrong_call_links_to_the_report_of_that_call(browser, out):
    assert browser.open(out / "report.html") == ([], [])
    assert browser.evaluate("document.querySelectorAll('img, script').length") == 0
    assert browser.printed_pages() <= 3
    files = browser.evaluate("[...document.querySelectorAll('article h2 a')].map(a => a.getAttribute('href'))")
    assert len(files) == 7
    assert all((out / file).exists() for file in files)
    links = browser.evaluate("[...document.querySelectorAll('td a')].map(a => [a.innerText, a.getAttribute('href')])")
    calls = {"C0-again": "Glioma", MARKUP: CRC, "off-group": CRC, "rare": "Glioma", "normal": CRC}
    assert sorted(sample for sample, _ in links) == sorted(calls)
    for sample, file in links:
        browser.open(out / unquote(file))
        assert browser.evaluate("document.querySelector('h1').innerText") == sample
        assert browser.evaluate("document.querySelector('strong').innerText") == calls[sample]
    browser.open((out / unquote(file)).with_name(browser.evaluate("document.querySelector('a').getAttribute('href')")))
    assert browser.evaluate("document.querySelector('a').href") == (out / "report.html").as_uri()


def test_a_rerun_after_a_corrected_label_says_so_and_drops_the_old_report(client, tmp_path):
    cases = [(f"S{n}", f"P{n}", CRC if n else "Glioma", "primary", BOWEL) for n in range(10)]
    cases.append(("G", "P10", "Glioma", "primary", GLIOMA))
    cohort, options = ingested(tmp_path, cases), {"model": "pan-cancer", "out": tmp_path / "out", "cluster": client}
    cupdask.evaluate(cohort, **options)
    assert (tmp_path / "out/reports/pan-cancer/S0.html").exists()
    cupdask.relabel(cohort, samples=pd.DataFrame({"sample": ["S0"], "cancer_type": [CRC]}))
    dossier = cupdask.evaluate(cohort, **options)["models"]["pan-cancer"]["dossier"]
    assert not (tmp_path / "out/reports/pan-cancer/S0.html").exists()
    assert (dossier["right_calls"], dossier["aim"], dossier["more_right_calls"]) == (11, "open", 61)
    assert any("corrected" in caution for caution in dossier["cautions"])
    page = (tmp_path / "out/report.html").read_text()
    assert "71.5\N{EN DASH}100.0%" in page
    assert "1.000\N{EN DASH}1.000" not in page


def test_calls_that_rest_on_a_histology_which_names_the_type_show_nothing(client, tmp_path):
    cases = [(f"S{n}", f"P{n}", "Mesothelioma", "primary", ["NF2 R57*", "TP53 R175H"]) for n in range(80)]
    cohort = ingested(tmp_path, cases, histology="mesothelioma")
    metrics = cupdask.evaluate(cohort, model="pan-cancer", out=tmp_path / "out", cluster=client)
    assert table(tmp_path / "out/pan-cancer/summary.tsv")["right_calls"].tolist() == [80, 0]
    assert table(tmp_path / "out/pan-cancer/by_type.tsv").loc[0, ["found", "found_blinded"]].tolist() == [80, 0]
    dossier = metrics["models"]["pan-cancer"]["dossier"]
    assert (dossier["aim"], dossier["calls"], dossier["more_right_calls"]) == ("open", 0, 72)


def test_patients_of_training_are_left_out_beside_a_cross_validation(cohort, quick, client, tmp_path):
    options = {"set": quick | {"n_lambdas": 3, "inner_folds": 2}, "cluster": client}
    cupdask.train(cohort, model="gene-lasso", reserve=0.25, out=tmp_path / "ours", **options)
    cupdask.evaluate(cohort, model=[tmp_path / "ours", "gene-lasso"], folds=2, out=tmp_path / "out", **options)
    samples = table(tmp_path / "out/ours/samples.tsv")
    tested = samples["sample"][samples["left_out"] != "learnt"].tolist()
    assert tested == table(tmp_path / "out/ours/predictions.tsv")["sample"].tolist()
    assert 50 < len(tested) < 130
    assert set(table(tmp_path / "out/report_files/breakdown_1.tsv")["model"]) == {"gene-lasso"}
