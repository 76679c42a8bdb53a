"""Every kind of page in Chromium, for a simulated cohort whose ids, labels and genes look like markup."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest

import cupdask

MARKUP = "<img/src=x></svg><script>&amp;"
TYPES = ["=1+1", r"_$\frac$", MARKUP, *(f"Simulated carcinoma of organ {number}" for number in range(29))]
IDS = [MARKUP, "../up", "漢字 {{ 7 * 7 }}", "W" * 150]


@pytest.fixture(scope="module")
def out(simulated, client, quick, read_tsv, tmp_path_factory):
    """32 types, as subtypes of the three that were simulated."""
    out = tmp_path_factory.mktemp("pages")
    sheet = read_tsv(simulated / "samples.tsv").sort_values("cancer_type", kind="stable", ignore_index=True)
    maf = pd.read_csv(next((simulated / "maf").iterdir()), sep="\t", comment="#")
    ids = dict(zip(sheet["sample"], IDS, strict=False))
    sheet = sheet.assign(cancer_type=[TYPES[row * len(TYPES) // len(sheet)] for row in sheet.index], biopsy_site=MARKUP)
    sheet.replace({"sample": ids}).assign(**{MARKUP: sheet.index % 2}).to_csv(out / "s.tsv", sep="\t", index=False)
    maf.assign(Hugo_Symbol="<b>" + maf["Hugo_Symbol"]).replace({"Tumor_Sample_Barcode": ids}).to_csv(
        out / "m.maf", sep="\t", index=False
    )
    cupdask.ingest(out / "c", samples=out / "s.tsv", mutations=out / "m.maf")
    options = {
        "model": "hidden-genome",
        "min_class_size": 2,
        "set": quick | {"n_lambdas": 4, "lambda_min_ratio": 0.2, "inner_folds": 2},
        "cluster": client,
    }
    cupdask.train(out / "c", out=out / "model", **options)
    cupdask.evaluate(out / "c", out=out / "evaluation", folds=2, by=MARKUP, **options)
    cupdask.explain(out / "model", out / "c", out=out / "explanation")
    sheet.replace({"sample": ids})[: len(IDS)].to_csv(out / "s.tsv", sep="\t", index=False)
    cupdask.predict(out / "model", samples=out / "s.tsv", mutations=out / "m.maf", out=out / "predictions")
    return out


def test_the_browser_notices_a_page_that_loads_something(browser, tmp_path):
    (tmp_path / "page.html").write_text("<!DOCTYPE html><img src=missing.png>")
    console, requests = browser.open(tmp_path / "page.html")
    assert console
    assert requests == [(tmp_path / "missing.png").as_uri()]


@pytest.mark.parametrize(
    "page", ["predictions/reports/index.html", "evaluation/report.html", "explanation/report.html"]
)
def test_pages_load_nothing_raise_no_error_and_show_labels_as_text(browser, out, page):
    assert browser.open(out / page) == ([], [])
    assert MARKUP in browser.evaluate("document.body.innerText")
    assert browser.evaluate("document.querySelectorAll('img, script').length") == 0


def test_the_index_leads_to_each_patients_one_page(browser, out):
    browser.open(out / "predictions/reports/index.html")
    links = browser.evaluate("[...document.querySelectorAll('td a')].map(a => [a.innerText, a.getAttribute('href')])")
    assert [sample for sample, _ in links] == IDS
    for sample, file in links:
        assert browser.open(out / "predictions/reports" / file) == ([], [])
        assert browser.evaluate("document.querySelector('h1').innerText") == sample
        assert all(name in browser.evaluate("document.body.innerText") for name in TYPES)
        assert browser.evaluate("document.querySelectorAll('img, script').length") == 0
        assert browser.printed_pages() == 1


def test_an_ensembles_pages_fit_one_sheet_whatever_the_evidence(browser, trained, simulated_rna, read_tsv, tmp_path):
    read_tsv(simulated_rna / "samples.tsv").groupby("sample_type").head(2).to_csv(
        tmp_path / "s.tsv", sep="\t", index=False
    )
    files = {"mutations": simulated_rna / "maf", "expression": simulated_rna / "expression"}
    table = cupdask.predict(trained("ensemble"), samples=tmp_path / "s.tsv", **files, out=tmp_path)
    assert {"both", "rna"} <= set(table["evidence"])
    for sample in table["sample"]:
        assert browser.open(tmp_path / f"reports/{sample}.html") == ([], [])
        assert browser.printed_pages() == 1


def test_each_plot_is_a_valid_svg_beside_a_table_and_labels_stay_text(out, read_tsv):
    for plot in out.glob("*/report_files/*.svg"):
        ElementTree.parse(plot)
        assert plot.with_suffix(".tsv").exists()
    confusion = out / "evaluation/report_files/confusion_1.svg"
    assert set(TYPES) <= set(ElementTree.parse(confusion).getroot().itertext())
    assert "'=1+1" in set(read_tsv(confusion.with_suffix(".tsv"))["true type"])


def test_drawn_curves_enclose_the_reported_areas(out, read_tsv):
    by_class = json.loads((out / "evaluation/metrics.json").read_text())["models"]["hidden-genome"]["by_class"]
    for file, height, area in (("precision_recall", "precision", "pr_auc"), ("roc", "recall", "roc_auc")):
        areas = read_tsv(out / f"evaluation/report_files/{file}.tsv").groupby("type")[height].mean()
        assert areas[TYPES[1:]].tolist() == pytest.approx([by_class[name][area] for name in TYPES[1:]], abs=0.02)
