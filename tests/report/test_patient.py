import re

import numpy as np
import pandas as pd
import pytest

import cupdask
from cupdask import storage
from cupdask.calibration.calibration import COUNTS, Calibration, Record
from cupdask.evidence.views import DNA, view
from cupdask.models.catalogue import RECIPES, recipes
from cupdask.report.pages import report_names
from cupdask.report.patient.verdict import _record, full_names

# svm-linear is stored as the same classes as logistic, and training is what these tests spend their time on.
STORABLE = [name for name, recipe in recipes(list(RECIPES), {}).items() if recipe.storable and name != "svm-linear"]


def text_of(path):
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", " ", path.read_text(), flags=re.S).split())


@pytest.fixture(scope="module")
def few(simulated_rna, read_tsv, tmp_path_factory):
    """A cohort of ten samples, and of one that is in no file."""
    folder = tmp_path_factory.mktemp("few")
    sheet = pd.concat([read_tsv(simulated_rna / "samples.tsv")[:10], pd.DataFrame({"sample": ["lost"]})])
    sheet.to_csv(folder / "samples.tsv", sep="\t", index=False)
    cupdask.ingest(
        folder / "c",
        samples=folder / "samples.tsv",
        mutations=simulated_rna / "maf",
        expression=simulated_rna / "expression",
    )
    return folder / "c"


@pytest.mark.parametrize("name", STORABLE)
def test_every_model_reports_on_every_sample_what_its_table_says(trained, few, name, tmp_path):
    table = cupdask.predict(trained(name), few, out=tmp_path)
    index = (tmp_path / "reports/index.html").read_text()
    assert 0 < (table["status"] == "refused").sum() < 5
    for row in table.itertuples():
        page = tmp_path / f"reports/{row.sample}.html"
        assert f'href="{page.name}"' in index
        headline = {"called": row.call, "unsure": "No call", "refused": "Refused"}[row.status]
        assert f"<strong>{headline}</strong>" in page.read_text()
        judged = row.status != "refused"
        assert ("Evidence for and against" in text_of(page)) == judged
        assert judged or all(flag in text_of(page).lower() for flag in f"why: {row.flags.lower()}".split("; "))
        assert not judged or not 0.01 < row.p1 < 0.99 or f"{row.top1} {row.p1:.0%}" in text_of(page)
        assert "For research use" in text_of(page)
        assert not re.search(r"\bnan\b", text_of(page))
    assert re.search("gives no probabilities.*Why: .*ot measured", text_of(tmp_path / "reports/lost.html"))


def test_a_page_says_which_types_swapped_dna_and_rna_favour(trained, simulated_rna, read_tsv, tmp_path):
    tumours = read_tsv(simulated_rna / "samples.tsv").query("sample_type != 'normal' and purity > 0.6")
    first, second = (tumours["sample"][tumours["cancer_type"] == f"sim_type_0{n}"][:6].tolist() for n in (1, 2))
    pd.DataFrame({"sample": first, "rna_sample": second}).to_csv(tmp_path / "s.tsv", sep="\t", index=False)
    files = {"mutations": simulated_rna / "maf", "expression": simulated_rna / "expression"}
    cupdask.predict(trained("ensemble"), samples=tmp_path / "s.tsv", **files, out=tmp_path)
    pages = [text_of(tmp_path / f"reports/{sample}.html") for sample in first]
    assert sum("DNA favours sim_type_01, but RNA favours sim_type_02" in page for page in pages) >= 4


def test_workers_write_the_same_pages(trained, few, client, tmp_path, monkeypatch):
    cupdask.predict(trained("ensemble"), few, out=tmp_path / "here")
    monkeypatch.setattr("cupdask.workflow.predict._PAGES_PER_TASK", 4)
    cupdask.predict(trained("ensemble"), few, out=tmp_path / "there", cluster=client)
    for page in (tmp_path / "here/reports").iterdir():
        assert page.read_text() == (tmp_path / "there/reports" / page.name).read_text()


def test_a_later_run_leaves_no_earlier_report_and_spares_the_users_files(trained, few, simulated_rna, write, tmp_path):
    model, out = trained("hidden-genome"), tmp_path / "out"
    cupdask.predict(model, few, out=out)
    (out / "reports/notes.html").write_text("mine")
    one = {"samples": write("s.tsv", "sample", "SIM0-000001"), "mutations": simulated_rna / "maf"}
    cupdask.predict(model, **one, out=out, overwrite=True)
    assert sorted(page.name for page in (out / "reports").glob("*.html")) == [
        "SIM0-000001.html",
        "index.html",
        "notes.html",
    ]
    cupdask.predict(model, few, out=out, no_reports=True, overwrite=True)
    assert [page.name for page in (out / "reports").iterdir()] == ["notes.html"]


def test_reports_go_to_any_store(trained, few):
    cupdask.predict(trained("hidden-genome"), few, out="memory://reported")
    assert b"Refused" in storage.read_bytes("memory://reported/reports/lost.html")
    cupdask.predict(trained("hidden-genome"), few, out="memory://reported", no_reports=True, overwrite=True)
    tables = ["predictions.jsonl", "predictions.tsv", "probabilities.tsv", "run.json"]
    assert storage.children("memory://reported") == [".predictions.tsv.written", *tables]


def test_a_long_index_has_pages(trained, few, tmp_path, monkeypatch):
    monkeypatch.setattr("cupdask.report.patient.page._ROWS", 6)
    table = cupdask.predict(trained("hidden-genome"), few, out=tmp_path)
    pages = [(tmp_path / "reports" / name).read_text() for name in ("index.html", "index~2.html")]
    assert re.findall(r'<td><a href="(.*?)\.html', "".join(pages)) == table["sample"].tolist()


def test_file_names_are_safe_distinct_and_short():
    ids = [
        "S-1.a",
        "ab",
        "AB",
        "a/b",
        "a_b",
        "a:b",
        "../up",
        ".",
        "-rf",
        "Index",
        "NUL",
        "con.1",
        "é",
        "e\u0301",
        "x\n",
        "L" * 500,
        "L" * 501,
    ]
    names = report_names(ids)
    assert names[0] == "S-1.a.html"
    assert len({name.lower() for name in names} | {"index.html"}) == len(ids) + 1
    assert all(re.fullmatch(r"\w[\w.~-]{,110}", name, re.A) for name in names)
    assert not {name.split(".")[0].lower() for name in names} & {"nul", "con"}


def test_codes_are_spelt_out_only_among_tcgas():
    assert full_names(("ACC", "LUAD", "other")) == [
        "Adrenocortical carcinoma",
        "Lung adenocarcinoma",
        "An unnamed rare type",
    ]
    assert full_names(("ACC", "MEC", "SDCA")) == ["ACC", "MEC", "SDCA"]


@pytest.mark.parametrize(("is_local", "words"), [(True, "not tested at this centre:"), (False, "not tested: no real")])
def test_a_type_that_only_the_centre_has_not_tested_is_said_to_be_so(is_local, words):
    records = {view(DNA): Record(np.zeros((len(COUNTS), 2), int), is_local=is_local)}
    assert words in _record(Calibration(None, {}, records), view(DNA), 0, True, 0.9)
