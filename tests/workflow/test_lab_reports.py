"""Lab reports from the file to the answer: the same as typed, and with nothing personal in any output."""

import gzip
import hashlib
import json
import logging
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import zarr

import cupdask
from cupdask.cli.main import main
from cupdask.errors import InputError
from cupdask.ingestion.input_files import InputFiles
from cupdask.options import Inputs
from tests.readers import lab_layouts as labs
from tests.readers.lab_layouts import LAYOUTS, LUNG, PERSONAL

EVERY_LAYOUT = pytest.mark.parametrize("name", LAYOUTS)
PRIVATE_NAME = f"{labs.NAME}_{labs.RECORD}"


@pytest.fixture(scope="module")
def model():
    return cupdask.load_model("pan-cancer")


def save(folder, name, tumour=LUNG, stem=None, with_trace=True):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem or f'{PRIVATE_NAME}_{name}'}{LAYOUTS[name].suffix}"
    path.write_text(LAYOUTS[name].write(tumour))
    if name == "tso500" and with_trace:
        trace, text = labs.tso500_trace(tumour)
        (folder / trace).write_text(text)
    return path


def digest_name(path):
    return f"lab-{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"


def codes(record):
    return {flag["code"] for flag in record["flags"]}


def typed_inputs(name, tumours):
    """The same facts as a sheet and as tables. With its trace, TSO500's file has all the panel's mutations."""
    layout, has_maf, sheet, lines, maf = LAYOUTS[name], name == "tso500", [], [], []
    for sample, tumour in tumours.items():
        details = {"sex": tumour.sex, "age": labs.AGE, "biopsy_site": tumour.site}
        sheet.append({"sample": sample, "assay": layout.assay, **{key: details[key] for key in layout.details}})
        lines += [(sample, line) for line in (replace(tumour, lost=()) if has_maf else tumour).typed(not has_maf)]
        maf += [(sample, one.gene, one.protein, *one[2:]) for one in tumour.mutations]
    columns = ["sample", "gene", "HGVSp", "chromosome", "position", "ref", "alt", "Consequence", "t_vaf"]
    inputs = {"samples": pd.DataFrame(sheet), "findings": pd.DataFrame(lines, columns=["sample", "finding"])}
    return inputs | ({"mutations": pd.DataFrame(maf, columns=columns), "build": "GRCh37"} if has_maf else {})


def assert_same_as_typed(model, folder, name, tumours):
    for sample, tumour in tumours.items():
        save(folder / sample, name, tumour)
    from_files = model.probabilities(lab_report=folder, samples=pd.DataFrame({"sample": list(tumours)}))
    pd.testing.assert_frame_equal(from_files, model.probabilities(**typed_inputs(name, tumours)), atol=1e-6)
    assert from_files.notna().all(axis=1).mean() > 0.9


@EVERY_LAYOUT
def test_a_report_with_1000_inherited_variants_gives_the_answer_of_its_somatic_facts(model, tmp_path, name):
    inherited = labs.inherited_variants(1000)
    other = replace(LUNG, mutations=LUNG.mutations[2:], fusions=(), is_unstable=True, sex="male", site="Left femur")
    tumours = {"P1": replace(LUNG, inherited=inherited), "P2": other, "P3": replace(other, is_unstable=False, tmb=31)}
    assert_same_as_typed(model, tmp_path, name, tumours)


@pytest.fixture(scope="module")
def unknown_primaries(data):
    return {sample: tumour for sample, tumour in labs.msk_tumours(data).items() if tumour.mutations}


@EVERY_LAYOUT
def test_real_tumours_that_the_model_never_saw_give_the_answers_of_their_typed_facts(
    model, tmp_path, name, unknown_primaries
):
    assert_same_as_typed(model, tmp_path, name, unknown_primaries)


def test_without_a_trace_only_hot_spots_are_told_from_1000_inherited_variants(model, tmp_path):
    path = save(tmp_path, "tso500", replace(LUNG, inherited=labs.inherited_variants(1000)), with_trace=False)
    (record,) = model.records(lab_report=path)
    kept = [one for one in LUNG.mutations if one.gene in ("KRAS", "TERT", "DNMT3A")]
    (typed,) = model.records(finding=replace(LUNG, mutations=kept, lost=()).typed(), assay="TSO500")
    assert record["probabilities"] == typed["probabilities"]
    assert codes(record) - codes(typed) == {"tumour_only"}
    assert [(entry["text"], entry["count"]) for entry in record["ledger"] if entry["reason"]] == [(None, 1002)]


def all_text(folder):
    """Every file's name and bytes, and the decompressed values of every array."""
    texts = []
    for path in folder.rglob("*"):
        texts += [str(path.relative_to(folder)), path.read_bytes().decode("latin-1") if path.is_file() else ""]
        if path.name == "zarr.json" and json.loads(path.read_text())["node_type"] == "array":
            texts.append(str(np.asarray(zarr.open_array(path.parent, mode="r")[...]).tolist()))
    return "\n".join(texts)


def assert_private(text):
    assert [word for word in PERSONAL if word.lower() in text.lower()] == []


def test_nothing_personal_reaches_a_result_a_cohort_or_a_log(tmp_path, caplog, capsys, client):
    reports, out = tmp_path / labs.GIVEN, tmp_path / "out"
    tumour = replace(LUNG, site=f"Liver, biopsy {labs.ORDER} by {labs.PHYSICIAN}", inherited=labs.inherited_variants(3))
    paths = [save(reports, name, tumour) for name in LAYOUTS]
    paths.append(save(reports / "failed", "tempus_3", replace(tumour, failed=True)))
    (reports / f"{PRIVATE_NAME}.pdf").write_bytes(b"%PDF-1.4")
    (reports / f"{PRIVATE_NAME}.json").write_text(json.dumps({"name": labs.NAME}))
    (job := tmp_path / "job.toml").write_text(
        f'[inputs]\nlab_report = "{labs.GIVEN}"\n[predict]\nmodel = "pan-cancer"\n'
    )

    with caplog.at_level(logging.DEBUG, "cupdask"):
        table = cupdask.predict("pan-cancer", lab_report=reports, out=out / "answers")
        added = cupdask.ingest(out / "cohort", lab_report=reports, cluster=client)
        assert main(["run", str(job), "--out", str(out / "job")]) == 0
    written = all_text(out)
    assert sorted(table["sample"]) == sorted(map(digest_name, paths))
    assert "'liver'" in written
    assert "'STK11'" in written
    assert "L1601V" not in written  # an inherited variant
    assert_private("\n".join([written, caplog.text, *added.lines(), *capsys.readouterr()]))


def test_only_the_terminal_says_which_file_a_digest_is(tmp_path, capsys, caplog, monkeypatch):
    path = save(tmp_path, "foundation")
    assert main(["ingest", str(tmp_path / "logged"), "--lab-report", str(path)]) == 0
    assert_private(printed := capsys.readouterr().err)
    assert "sha256sum" in printed

    monkeypatch.setenv("TTY_COMPATIBLE", "1")  # rich then takes its output for a terminal
    assert main(["ingest", str(tmp_path / "watched"), "--lab-report", str(path)]) == 0
    assert f"{digest_name(path)} is '{path}'" in capsys.readouterr().err
    assert_private(caplog.text)


@EVERY_LAYOUT
def test_a_truncated_report_is_an_error_that_names_only_its_digest(model, tmp_path, name):
    path = save(tmp_path, name, with_trace=False)
    text = path.read_text()
    path.write_text(text[: text.rindex("KRAS") + 9])
    with pytest.raises(InputError, match=f"{digest_name(path)}: the file is truncated.*Ask the laboratory") as caught:
        model.predict(lab_report=tmp_path)
    assert_private(str(caught.value))


def test_errors_about_a_trace_or_a_compressed_file_name_nobody(model, tmp_path):
    path = save(tmp_path / labs.GIVEN, "tso500", replace(LUNG, inherited=labs.inherited_variants(200)))
    (trace,) = path.parent.glob("*Trace.tsv")
    lines = trace.read_text().splitlines(keepends=True)
    (packed := tmp_path / f"{PRIVATE_NAME}.xml.gz").write_bytes(gzip.compress(labs.foundation(LUNG).encode())[:-40])
    for given, text, cause in (
        (path, lines[:100], "too few"),
        (path, lines[1:], "no column"),
        (packed, [], "truncated"),
    ):
        trace.write_text("".join(text))
        with pytest.raises(InputError, match=cause) as caught:
            model.predict(lab_report=given)
        assert_private(str(caught.value))


@EVERY_LAYOUT
def test_a_failed_assay_is_refused_and_measures_nothing(model, tmp_path, name):
    (record,) = model.records(lab_report=save(tmp_path, name, replace(LUNG, failed=True), with_trace=False))
    assert (record["status"], record["measured"]) == ("refused", [])
    assert "failed_assay" in codes(record)


def test_in_a_batch_a_failed_or_unclear_report_refuses_only_its_patient(model, tmp_path):
    save(tmp_path, "foundation", stem="P1")
    save(tmp_path, "tempus_1", replace(LUNG, failed=True), stem="P2_report")
    unclear = save(tmp_path, "caris_json", stem="P3.final")
    unclear.write_text(unclear.read_text().replace("Pathogenic Variant", f"Ask {labs.PHYSICIAN}"))
    save(tmp_path, "orange_4", stem=PRIVATE_NAME)
    sheet = pd.DataFrame({"sample": ["P1", "P2", "P3"]})
    records = model.records(lab_report=tmp_path, samples=sheet)
    assert [record["status"] == "refused" for record in records] == [False, True, True]
    assert "not_understood" in codes(records[2])
    assert_private(json.dumps(records))
    with pytest.raises(InputError, match=r"a row of KRAS.*unknown words") as caught:
        cupdask.ingest(tmp_path / ".cohort", lab_report=tmp_path, samples=sheet)
    assert_private(str(caught.value))


def ingested(tmp_path, **inputs):
    shutil.rmtree(tmp_path / "cohort", ignore_errors=True)
    notes = cupdask.ingest(tmp_path / "cohort", **inputs).notes
    return cupdask.open_cohort(tmp_path / "cohort").samples.iloc[0].to_dict(), " ".join(notes)


def test_an_option_wins_over_the_report_with_a_note(tmp_path):
    row, notes = ingested(tmp_path, lab_report=save(tmp_path, "foundation"), sample="P1", sex="M", age=labs.AGE)
    assert [row[name] for name in ("sample", "sex", "age", "biopsy_site")] == ["P1", "male", "61", "liver"]
    assert "in place of the lab report's sex" in notes
    assert "age" not in notes


@pytest.mark.parametrize(
    ("site", "options", "expected"),
    [
        ("Peripheral Blood", {}, ("", "plasma")),
        ("Blood", {"biopsy_site": "lung"}, ("lung", "")),
        ("Liver", {"specimen": "plasma"}, ("", "plasma")),
        ("Bone marrow", {}, ("marrow", "")),
        ("Lymph node, left axilla", {}, ("axillary node", "")),
        ("Metastatic prostate adenocarcinoma", {}, ("", "")),
        ("Metastatic breast", {}, ("", "")),
        ("Kidney RCC", {}, ("", "")),
        ("Colon metastasis to liver", {}, ("", "")),
        ("Liver metastasis", {}, ("liver", "")),
        (labs.NAME, {}, ("", "")),
    ],
)
def test_a_specimens_site_is_a_known_biopsy_site_or_plasma_or_nothing(tmp_path, site, options, expected):
    row, notes = ingested(tmp_path, lab_report=save(tmp_path, "foundation", replace(LUNG, site=site)), **options)
    assert ("not one known site" in notes) == (expected == ("", ""))
    assert (row["biopsy_site"], row.get("specimen", "")) == expected


def test_a_reports_panel_is_not_taken_for_that_of_another_file_of_mutations(tmp_path):
    mutations = typed_inputs("tso500", {"P1": LUNG})["mutations"]
    row, _ = ingested(tmp_path, lab_report=save(tmp_path, "foundation"), mutations=mutations, sample="P1")
    assert (row["assay"], row["sex"]) == ("", "female")


def test_a_panel_that_the_model_does_not_know_is_said_to_be_undeclared(model, tmp_path):
    known, unknown = (model.records(lab_report=save(tmp_path, name))[0] for name in ("foundation", "tempus_3"))
    assert codes(unknown) - codes(known) == {"undeclared_panel"}


def test_a_test_of_rna_alone_is_no_list_but_adds_its_fusions_to_one(model, tmp_path):
    rna = save(tmp_path, "tempus_1", labs.Tumour(fusions=LUNG.fusions))
    rna.write_text(rna.read_text().replace('"reportStatus"', '"reportType": "RNA", "reportStatus"'))
    assert model.predict(lab_report=rna)["status"].tolist() == ["refused"]
    dna, whole = save(tmp_path, "tempus_3", replace(LUNG, fusions=())), save(tmp_path, "tempus_3", stem="whole")
    together, alone = (model.probabilities(lab_report=paths, sample="P1") for paths in ([dna, rna], [whole]))
    pd.testing.assert_frame_equal(together, alone, atol=1e-6)


def test_a_typed_finding_joins_the_reports_patient(model, tmp_path):
    (record,) = model.records(lab_report=save(tmp_path, "orange_5"), finding="HPV positive")
    assert {"HPV positive", "KRAS G12C"} <= {entry["read_as"] for entry in record["ledger"]}


def test_reports_of_a_woman_and_a_man_are_not_one_sample(model, tmp_path):
    paths = [save(tmp_path, "foundation"), save(tmp_path, "fhir_json", replace(LUNG, sex="male"))]
    with pytest.raises(InputError, match="differ in the patient's sex"):
        model.predict(lab_report=paths, sample="P1")


def test_one_report_is_not_two_samples_though_their_folders_may_share_another_file(model, tmp_path):
    sheet = pd.DataFrame({"sample": ["P1", "P2"]})
    for sample, name in (("P1", "foundation"), ("P2", "orange_4")):
        save(tmp_path / sample, name).with_name("settings.json").write_text("{}")
    assert len(model.predict(lab_report=tmp_path, samples=sheet)) == 2
    save(tmp_path / "P2", "foundation")
    with pytest.raises(InputError, match=r"same lab report.*'P1', 'P2'"):
        model.predict(lab_report=tmp_path, samples=sheet)


def test_a_trace_that_comes_later_changes_the_digest_by_which_a_job_reuses_its_work(tmp_path):
    digests = set()
    for with_trace in (False, True):
        path = save(tmp_path, "tso500", with_trace=with_trace)
        digests |= {InputFiles.find(Inputs(lab_report=given)).digest() for given in (tmp_path, path)}
    assert len(digests) == 2


def test_the_record_of_a_run_names_a_report_and_its_trace_by_their_digests(tmp_path):
    path = save(tmp_path, "tso500")
    cupdask.predict("pan-cancer", lab_report=path, out=tmp_path / "out")
    inputs = json.loads((tmp_path / "out/run.json").read_text())["inputs"]
    (trace,) = tmp_path.glob("*Trace.tsv")
    expected = {"lab_report": digest_name(path), "tmb_trace": digest_name(trace)}
    assert {one["option"]: one["name"] for one in inputs} == expected


def test_a_samples_id_cannot_lead_to_a_trace_outside_its_folder(model, tmp_path):
    save(tmp_path, "tso500")
    path = save(tmp_path / "upload", "tso500", with_trace=False)
    path.write_text(path.read_text().replace(labs.ORDER, f"../{labs.ORDER}"))
    assert "tumour_only" in codes(model.records(lab_report=path)[0])


def test_a_pdf_alone_says_what_to_ask_for(model, tmp_path):
    (tmp_path / "P1.pdf").write_bytes(b"%PDF-1.7\n\xe2\xe3")
    for given in (tmp_path, tmp_path / "P1.pdf"):
        with pytest.raises(InputError, match=r"is a PDF.*Ask the laboratory for the report's XML or JSON"):
            model.predict(lab_report=given)


@pytest.mark.parametrize("coding", [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "C16.0"}, {"code": "1020"}])
def test_a_site_that_is_only_a_code_is_listed_as_not_used(tmp_path, coding):
    path = save(tmp_path, "fhir_json")
    bundle = json.loads(path.read_text())
    bundle["entry"][4]["resource"]["collection"]["bodySite"] = {"coding": [coding]}
    path.write_text(json.dumps(bundle))
    row, notes = ingested(tmp_path, lab_report=path)
    assert row["biopsy_site"] == ""
    assert "Left out 1 biopsy site" in notes


def test_a_quality_warning_is_not_counted_as_a_finding(tmp_path):
    path = save(tmp_path, "foundation")
    path.write_text(path.read_text().replace('"Pass"', '"Qualified"'))
    assert "Found 1 quality warning: the lab report shows" in ingested(tmp_path, lab_report=path)[1]


@pytest.mark.parametrize(
    ("old", "new", "cause"), [(labs.RECORD, "RECORD4712", "record number"), (labs.BORN, "1957-06-16", "date of birth")]
)
def test_reports_whose_identifiers_differ_are_not_one_sample(model, tmp_path, old, new, cause):
    first, second = save(tmp_path, "foundation"), save(tmp_path, "foundation", stem="other")
    second.write_text(second.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"differ in the patient's {cause}") as error:
        model.predict(lab_report=[first, second], sample="P1")
    assert not any(text.lower() in str(error.value).lower() for text in (old, new))


@pytest.mark.parametrize("name", ["fhir_json", "tso500"])
def test_reports_that_share_no_mutation_are_not_one_sample(tmp_path, name):
    others = [labs.Mutation(gene, "R100H", "1", 1000, "G", "A") for gene in ("VHL", "PBRM1", "BAP1")]
    paths = [save(tmp_path, name), save(tmp_path, "orange_5", replace(LUNG, mutations=others))]
    with pytest.raises(InputError, match="mutations but share none"):
        ingested(tmp_path, lab_report=paths, sample="P1")
    save(tmp_path, "orange_5", replace(LUNG, mutations=[*others, LUNG.mutations[0]]))
    assert "Several lab reports were joined" in ingested(tmp_path, lab_report=paths, sample="P1")[1]


def test_a_single_mutation_that_a_broad_test_of_tissue_lacks_is_another_patients(tmp_path):
    lone, *many = (labs.Mutation("APC", f"R{codon}H", "5", codon, "G", "A") for codon in range(100, 106))
    broad = save(tmp_path, "orange_5", labs.Tumour(many))
    with pytest.raises(InputError, match="share none"):
        ingested(tmp_path, lab_report=[broad, save(tmp_path, "foundation", labs.Tumour([lone]))], sample="P1")
    plasma = save(tmp_path, "foundation", labs.Tumour([lone], site="Blood"))
    assert "were joined" in ingested(tmp_path, lab_report=[broad, plasma], sample="P1")[1]


def test_plasma_with_only_clonal_haematopoiesis_joins_the_tissue(tmp_path):
    of_blood = [labs.Mutation(gene, "R100H", "1", 1000, "G", "A") for gene in ("TET2", "ASXL1", "PPM1D")]
    paths = [save(tmp_path, "orange_5"), save(tmp_path, "foundation", labs.Tumour(of_blood, site="Blood"))]
    assert "Several lab reports were joined" in ingested(tmp_path, lab_report=paths, sample="P1")[1]


@pytest.mark.parametrize("stem", ["Name_S27-103-2", "Name_S27-103_S27-104", "Name (1)", "S27-105_prior_S27-104"])
def test_a_report_is_of_the_one_id_that_is_a_word_of_its_name(tmp_path, stem):
    named, other = save(tmp_path, "foundation", stem="Family_Given_S27-103"), save(tmp_path, "orange_5", stem=stem)
    sheet = pd.DataFrame({"sample": ["S27-103", "S27-104", "1"]})
    row, notes = ingested(tmp_path, lab_report=[named, other], samples=sheet)
    assert row["biopsy_site"] == "liver"
    assert f"as not in the sheet: '{digest_name(other)}'" in notes


def test_a_prediction_stops_at_a_column_that_may_be_the_biopsy_site_and_names_unused_ones(model, tmp_path, caplog):
    sheet = pd.DataFrame({"Sample": ["P1"], "Site": "liver", "Morphology": "SCC", "fusions_assessed": "yes"})
    report = save(tmp_path, "orange_5", stem="P1")
    with pytest.raises(InputError, match="body sites in the column 'Site'"):
        model.predict(lab_report=report, samples=sheet)
    assert ingested(tmp_path, lab_report=report, samples=sheet)[0]["biopsy_site"] == ""
    with caplog.at_level(logging.INFO, "cupdask"):
        model.predict(lab_report=report, samples=sheet.assign(Site="Leeds"))
    assert "Columns of the sheet that are not used: 'Site'." in caplog.text
