"""A centre's daily work on simulated panels: typed findings, VCFs without annotation, and adapting a model."""

import json

import numpy as np
import pandas as pd
import pytest

import cupdask
from cupdask.cli import display
from cupdask.cluster.executor import InProcess
from cupdask.cohort.store import open_cohort
from cupdask.models.adapting import consult
from cupdask.models.store.folder import PACKAGED, load_model
from cupdask.workflow.predictor import evidence_edit, predict_samples
from tests.ensemble.tables import SAMPLE, SHORT, page_text

TYPES = ["sim_type_01", "sim_type_02", "sim_type_03"]


def panels(folder, seed, samples):
    cupdask.simulate(folder, samples=samples, types=3, burden=4, seed=seed, panel=True)
    names = {"mutations": "maf", "segments": "segments", "fusions": "fusions"}
    tables = {key: pd.read_csv(next((folder / name).iterdir()), sep="\t", comment="#") for key, name in names.items()}
    return tables | {"samples": pd.read_csv(folder / "samples.tsv", sep="\t")}


@pytest.fixture(scope="module")
def parent(tmp_path_factory, client):
    """Each gene has two exons, which leave out its bases from 10,000 to 10,099."""
    folder = tmp_path_factory.mktemp("parent")
    cupdask.ingest(folder / "c", **panels(folder / "sim", 0, 600), panels=folder / "sim/panels.tsv")
    genes = pd.read_csv(folder / "sim/coding_regions.tsv", sep="\t", comment="#")
    exons = pd.concat([genes.assign(end=genes["start"] + 9999), genes.assign(start=genes["start"] + 10_100)])
    types = pd.DataFrame({"type": TYPES, "oncotree": ["A", "B", "C"], "groups": ["Pair", "Pair", ""]})
    settings = SHORT | {"inner_folds": 3}
    cupdask.train(folder / "c", out=folder / "m", set=settings, coding_regions=exons, types=types, cluster=client)
    return folder / "m"


@pytest.fixture(scope="module")
def loaded(parent):
    return cupdask.load_model(parent)


@pytest.fixture(scope="module")
def tumours(tmp_path_factory):
    return panels(tmp_path_factory.mktemp("tumours"), 1, 500)


@pytest.fixture(scope="module")
def typed(tumours):
    """The changes of the driver genes, as a report would list them."""
    maf = tumours["mutations"]
    drivers = maf[(maf["Hugo_Symbol"].str[4:].astype(int) <= 60) & maf["HGVSp_Short"].notna()]
    return drivers[[SAMPLE, "Hugo_Symbol", "HGVSp_Short"]].set_axis(["sample", "gene", "alteration"], axis=1)


def truth(tumours, table):
    return tumours["samples"].set_index("sample")["cancer_type"][table["sample"]].to_numpy()


def test_typed_findings_are_called_and_the_calls_are_right(loaded, tumours, typed):
    table = loaded.predict(findings=typed)
    called, right = table["status"] == "called", table["top1"] == truth(tumours, table)
    assert called.tolist() == (table["p1"] >= 0.95).tolist()  # as the model has three types, and no `other`
    assert right[called].mean() > 0.95
    assert (table["p1"] >= 0.8).mean() > 0.5
    assert right[table["p1"] >= 0.8].mean() > 0.92
    assert set(table["evidence"]) == {"dna"}


def test_one_patients_findings_give_the_same_answer_as_in_a_table_of_many(loaded, typed):
    sample = typed["sample"].value_counts().index[0]
    lines = (typed["gene"].str.lower() + " " + typed["alteration"].str[2:])[typed["sample"] == sample]
    expected = loaded.predict(findings=typed).set_index("sample").loc[sample]
    assert loaded.predict(finding=lines.tolist()[::-1]).iloc[0]["p1"] == pytest.approx(expected["p1"], abs=1e-6)


def test_findings_that_the_model_does_not_know_are_named_and_change_nothing(loaded, typed):
    commonest = (typed["gene"] + " " + typed["alteration"]).mode()[0]
    known = loaded.predict(finding=commonest).iloc[0]
    with_typo = loaded.predict(finding=[commonest, "KRSA G12C"]).iloc[0]
    assert with_typo["p1"] == known["p1"]
    assert "were not used: 'KRSA " in with_typo["flags"]
    assert loaded.predict(finding="KRSA G12C").iloc[0]["status"] == "refused"


def test_beside_a_file_a_list_adds_its_fusions_and_no_mutation_twice(loaded, tumours, typed):
    fusions, files = tumours["fusions"], {"mutations": tumours["mutations"], "assay": "sim_panel"}
    as_lines = fusions[["sample"]].assign(gene=fusions["gene1"] + "::" + fusions["gene2"], alteration="fusion")
    listed = loaded.predict(**files, findings=pd.concat([typed, as_lines]))
    has_fusion = listed["sample"].isin(fusions["sample"])
    assert listed["p1"][has_fusion].tolist() == loaded.predict(**files, fusions=fusions)["p1"][has_fusion].tolist()
    assert listed["p1"][~has_fusion].tolist() == loaded.predict(**files)["p1"][~has_fusion].tolist()
    assert listed["flag_codes"][has_fusion].str.contains("findings_beside_file").all()


def as_gene_states(parent, segments):
    genes = pd.read_csv(parent.parent / "sim/coding_regions.tsv", sep="\t", comment="#")
    segments = segments.iloc[:, [0, 1, 2, 3, -1]].set_axis(["sample", "chromosome", "low", "high", "ratio"], axis=1)
    held = segments.merge(genes).query("low <= start <= high").pivot_table("ratio", "gene", "sample").fillna(0)
    return (np.sign(held) * ((held.abs() > 0.15).astype(int) + (held.abs() > 0.9))).reset_index()


@pytest.mark.parametrize("kind", ["segments", "copy_number", "fusions"])
def test_a_file_beside_typed_findings_is_used_and_improves_the_answers(parent, loaded, tumours, typed, kind):
    sheet = tumours["samples"][["sample"]][tumours["samples"]["sample"].isin(typed["sample"])]
    file = as_gene_states(parent, tumours["segments"]) if kind == "copy_number" else tumours[kind]

    def log_loss(**beside):
        table = loaded.probabilities(samples=sheet, findings=typed, **beside)
        return np.nanmean(-np.log(table[TYPES].to_numpy()[truth(tumours, sheet)[:, None] == np.array(TYPES)]))

    assert log_loss(**{kind: file}) < 0.97 * log_loss()
    table = loaded.predict(samples=sheet, findings=typed, **{kind: file})
    assert not table["flag_codes"].str.contains("kind_unused").any()
    assert (table["status"] == "refused").mean() < 0.05
    assert (table["call"] == truth(tumours, table))[table["status"] == "called"].mean() > 0.95


def test_a_file_of_fusions_beside_a_list_counts_as_those_fusions_typed(loaded, tumours, typed):
    fusions = tumours["fusions"][tumours["fusions"]["sample"].isin(typed["sample"])]
    as_lines = fusions[["sample"]].assign(gene=fusions["gene1"] + "::" + fusions["gene2"], alteration="fusion")
    pd.testing.assert_frame_equal(
        loaded.probabilities(findings=typed, fusions=fusions),
        loaded.probabilities(findings=pd.concat([typed, as_lines])),
    )


def test_a_page_of_typed_findings_with_segments_shows_both_and_claims_no_record(parent, tumours, typed, out):
    sheet = typed[["sample"]][:1]
    cupdask.predict(parent, samples=sheet, findings=typed, segments=tumours["segments"], out=out)
    page = page_text(out, sheet["sample"].item())
    used = page.partition("Used")[2].partition("Not given")[0].lower()
    assert "findings" in used
    assert "segments" in used
    assert "not tested" in page
    assert not json.loads((out / "predictions.jsonl").read_text())["reliability"]["tested"]


def as_vcf(path, calls):
    rows = calls[["Chromosome", "Start_Position", "Reference_Allele", "Tumor_Seq_Allele2"]].itertuples(index=False)
    header = "##fileformat=VCFv4.2\n##reference=GRCh38\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    path.write_text(header + "".join("chr{}\t{}\t.\t{}\t{}\t.\tPASS\t.\n".format(*row) for row in rows))
    return path


def test_calls_without_genes_get_the_answer_of_those_with_genes(loaded, tumours):
    maf = tumours["mutations"]
    offsets = maf["Start_Position"] % 400_000
    maf = maf[(maf["Variant_Classification"] == "Missense_Mutation") & ~offsets.between(9990, 10_110)]
    added = maf.drop_duplicates(SAMPLE).assign(Hugo_Symbol="SIMG1", Chromosome=1, HGVSp_Short="")
    kinds = [
        {"Start_Position": 410_000, "Variant_Classification": "Splice_Site"},
        {"Start_Position": 410_050, "Variant_Classification": "Intron"},
        {"Start_Position": 400_500, "Variant_Classification": "Frame_Shift_Ins", "Reference_Allele": "-"},
    ]
    maf = pd.concat([maf, *(added[number::3].assign(**kind) for number, kind in enumerate(kinds))])
    named = loaded.predict(mutations=maf, assay="sim_panel")
    bare = maf.drop(columns=["Hugo_Symbol", "Variant_Classification", "HGVSp_Short"])
    placed = loaded.predict(mutations=bare, assay="sim_panel")
    assert placed["p1"].tolist() == pytest.approx(named["p1"].tolist(), abs=1e-6, nan_ok=True)
    assert placed["flag_codes"].str.contains("placed_by_position").all()


def test_a_genomes_calls_outside_the_models_exons_do_not_count(loaded, tumours, tmp_path):
    maf = tumours["mutations"]
    own = maf[maf[SAMPLE] == maf[SAMPLE].iloc[0]]
    between_genes = own.iloc[[0] * 3000].assign(
        Chromosome=np.arange(3000) % 22 + 1, Start_Position=np.arange(3000) * 7 + 99_000
    )
    in_introns = own.iloc[[0] * 5].assign(Chromosome=np.arange(5) + 1, Start_Position=410_050)
    genome = loaded.predict(mutations=as_vcf(tmp_path / "g.vcf", pd.concat([own, between_genes, in_introns])))
    panel = loaded.predict(mutations=as_vcf(tmp_path / "p.vcf", own), assay="sim_panel")
    assert genome["status"][0] != "refused"
    assert genome["p1"][0] == pytest.approx(panel["p1"][0], abs=1e-6)


def test_a_page_has_the_files_the_drivers_the_rate_the_plot_and_one_confidence(parent, tumours, out, tmp_path):
    maf, sheet = tumours["mutations"], tumours["samples"]
    stops = maf[maf["HGVSp_Short"].str.endswith("*") & (maf["Hugo_Symbol"].str.len() < 6)]
    sample, stop = stops[SAMPLE].iloc[0], stops.iloc[0]
    own, sheet = maf[maf[SAMPLE] == sample], sheet[sheet["sample"] == sample]
    own.to_csv(tmp_path / "first.maf", sep="\t", index=False)
    cupdask.predict(parent, samples=sheet, mutations=tmp_path / "first.maf", segments=tumours["segments"], out=out)
    page = page_text(out, sample)
    n_changing = own["Variant_Classification"].isin(["Missense_Mutation", "Nonsense_Mutation"]).sum()
    assert f"About {n_changing / (400 * 0.0299):.1f} mutations per megabase" in page
    assert f"{stop['Hugo_Symbol']} {stop['HGVSp_Short'][2:]}" in page.partition("What was measured")[0]
    assert f"{pd.Timestamp.now():%B %Y} From first.maf" in page
    assert "Log2 ratio by chromosome" in page
    assert page.count("The probability is the figure to go by") == 1


def test_a_page_gives_the_probability_of_the_group_that_the_leading_types_share(parent, typed, out):
    findings = typed.groupby("sample").tail(1)[:40]
    table = cupdask.predict(parent, findings=findings, out=out)
    share_one = (table["top1"] != TYPES[2]) & (table["top2"] != TYPES[2]) & (table["p2"] >= 0.05)
    share_one &= table["status"] != "refused"
    assert 0 < share_one.sum() < 40
    for row, is_shared, finding in zip(table.itertuples(), share_one, findings.itertuples(), strict=True):
        page = page_text(out, row.sample)
        assert ("belong to one group (Pair)" in page) == is_shared
        assert not is_shared or row.p3 < 0.005 or f"a probability of {row.p1 + row.p2:.0%}" in page
        assert f"Findings given {finding.gene} {finding.alteration[2:]}" in page


def adapt(parent, folder, tables, consecutive=False):
    cupdask.ingest(folder / "centre", **tables)
    return cupdask.adapt(parent, folder / "centre", out=folder / "adapted", consecutive=consecutive), folder / "adapted"


@pytest.fixture(scope="module")
def elsewhere(tumours):
    """A centre that sees the third type mostly, and whose pipeline misses its tumours' drivers half of the time."""
    sheet, maf = tumours["samples"], tumours["mutations"]
    sheet = sheet[(sheet["cancer_type"] == TYPES[2]) | (sheet.index % 5 == 0)].drop(columns="fusions_assessed")
    missed = (maf["Hugo_Symbol"].str[4:].astype(int) <= 60) & (np.random.default_rng(0).random(len(maf)) < 0.7)
    return {"samples": sheet, "mutations": maf[~missed]}


@pytest.fixture(scope="module")
def adapted(parent, elsewhere, tmp_path_factory):
    first = elsewhere | {"samples": elsewhere["samples"][:150]}
    return adapt(parent, tmp_path_factory.mktemp("adapted"), first, consecutive=True)


def test_an_adapted_model_does_better_on_the_centres_next_patients(loaded, adapted, elsewhere, tumours):
    (summary, folder), later = adapted, elsewhere | {"samples": elsewhere["samples"][151:]}
    before, after = loaded.predict(**later), cupdask.load_model(folder).predict(**later)
    assert (after["top1"] == truth(tumours, after)).mean() > (before["top1"] == truth(tumours, before)).mean() + 0.03
    assert summary["scores"]["adapted"]["log_loss"] < summary["scores"]["parent"]["log_loss"]
    assert summary["advice"].startswith("Use the adapted model")
    first = loaded.predict(**elsewhere)[:150]
    assert summary["scores"]["parent"]["top1_accuracy"] == (first["top1"] == truth(tumours, first)).mean()


def test_it_names_its_parent_and_reports_the_local_record(parent, loaded, adapted, elsewhere, out):
    summary, folder = adapted
    version = loaded.predict(finding="SIMG2 loss")["model"][0].partition("@")[2]
    assert cupdask.info(folder)["provenance"]["adapted"]["parent"] == {"model": "ensemble", "version": version}
    table = cupdask.predict(folder, **elsewhere | {"samples": elsewhere["samples"][151:160]}, out=out)
    assert version not in table["model"][0]
    page = page_text(out, table["sample"][table["status"] == "called"].iloc[0])
    assert "this centre's own patients" in page
    assert f"adapted from ensemble, version {version}, on 150" in page
    assert json.loads(json.dumps(summary)) == summary


@pytest.mark.parametrize("consecutive", [False, True])
def test_a_type_that_the_cohort_lacks_keeps_its_probability_and_its_leads(
    parent, loaded, elsewhere, tumours, consecutive, tmp_path
):
    sheet = elsewhere["samples"]
    renamed = sheet["cancer_type"].mask(sheet.index < 10, "Unheard of")
    lacking = elsewhere | {"samples": sheet.assign(cancer_type=renamed)[renamed != TYPES[0]]}
    summary, folder = adapt(parent, tmp_path, lacking, consecutive)
    assert f"'Unheard of' ({(sheet.index < 10).sum()})" in summary["warnings"][1]
    assert f"no tumour of 1 of the model's types, such as '{TYPES[0]}'" in summary["warnings"][2]
    everyone, model = elsewhere | {"samples": tumours["samples"][["sample", "assay"]]}, cupdask.load_model(folder)
    before, after = (one.probabilities(**everyone)[TYPES].dropna() for one in (loaded, model))
    assert after[TYPES[0]].tolist() == pytest.approx(before[TYPES[0]].tolist(), abs=1e-6)
    assert not consecutive or (after - before).abs().max(axis=None) > 0.1
    before, after = loaded.predict(**everyone), model.predict(**everyone)
    led, columns = before["top1"] == TYPES[0], ["call", "top1", "p1", "top2", "p2", "prediction_set"]
    assert led.sum() > 30
    pd.testing.assert_frame_equal(after[led][columns], before[led][columns])


def test_a_lopsided_mix_is_learnt_only_from_consecutive_cases(parent, loaded, tumours, tmp_path_factory):
    sheet = tumours["samples"].drop(columns="fusions_assessed").drop_duplicates("patient")
    lopsided = sheet[(sheet["cancer_type"] == TYPES[2]) | (sheet.index % 10 == 0)]
    centre, others = ({"samples": one, "mutations": tumours["mutations"]} for one in (lopsided, sheet))
    before = loaded.probabilities(**others)[TYPES].dropna()
    selected, consecutive = (
        cupdask.load_model(adapt(parent, tmp_path_factory.mktemp("mix"), centre, is_so)[1]).probabilities(**others)
        for is_so in (False, True)
    )
    assert selected[TYPES].mean().tolist() == pytest.approx(before.mean().tolist(), abs=0.03)
    shares = load_model(parent).model.shares
    by_bayes = selected[TYPES].dropna() * (lopsided["cancer_type"].value_counts()[TYPES] + 50 * shares) / shares
    np.testing.assert_allclose(consecutive[TYPES].dropna(), by_bayes.div(by_bayes.sum(axis=1), axis=0), atol=0.01)
    assert consecutive[TYPES[2]].mean() > before[TYPES[2]].mean() + 0.1


def test_tumours_labelled_with_a_group_count_in_the_mix_of_its_types(parent, loaded, tumours, tmp_path_factory, capsys):
    sheet = tumours["samples"].drop(columns="fusions_assessed").drop_duplicates("patient")
    third, pair = sheet[sheet["cancer_type"] == TYPES[2]][:22], sheet[sheet["cancer_type"] != TYPES[2]][:150]
    labelled = pd.concat([third, pair.assign(cancer_type=["Pair"] * 148 + [""] * 2)])
    centre, others = ({"samples": one, "mutations": tumours["mutations"]} for one in (labelled, sheet[-60:]))
    summary, folder = adapt(parent, tmp_path_factory.mktemp("groups"), centre, consecutive=True)
    assert (summary["tumours"], summary["group_labelled"], summary["left_out"]) == (170, 148, {"No known type": 2})
    assert not any("no tumour of" in warning for warning in summary["warnings"])
    assert summary["scores"]["parent"]["top1_accuracy"] > 0.8
    shares = load_model(parent).model.shares
    counts = np.append(148 * shares[:2] / shares[:2].sum(), 22) + 50 * shares
    by_bayes = loaded.probabilities(**others)[TYPES].dropna() * counts / shares
    after = cupdask.load_model(folder).probabilities(**others)[TYPES].dropna()
    np.testing.assert_allclose(after, by_bayes.div(by_bayes.sum(axis=1), axis=0), atol=1e-4)
    assert [counts["tumours"] for counts in cupdask.info(folder)["performance"].values()] == [0, 0, 22]

    display.show("adapt", cupdask.adapt(parent, folder.parent / "centre", out=folder, overwrite=True), {"out": folder})
    printed = " ".join(capsys.readouterr().out.split())
    assert "Used 22 of the cohort's 172 samples" in printed
    assert "counts only with --consecutive 148" in printed
    assert "Either model will do" in printed


def test_it_does_not_test_or_adapt_again_on_the_patients_that_it_learnt_from(parent, adapted, tmp_path):
    for model, cohort in ((parent, parent.parent / "c"), (adapted[1], adapted[1].parent / "centre")):
        with pytest.raises(cupdask.InputError, match=r"has not learnt from, but .* has 0"):
            cupdask.adapt(model, cohort, out=tmp_path)
    with pytest.raises(cupdask.InputError, match="must not replace its parent"):
        cupdask.adapt(parent, adapted[1].parent / "centre", out=parent, overwrite=True)


def test_where_it_cannot_beat_its_parent_it_answers_as_that_does(parent, loaded, tumours, tmp_path):
    summary, folder = adapt(parent, tmp_path, tumours | {"samples": tumours["samples"][:45]})
    assert {own["uses"] for own in summary["views"].values()} == {"the parent's weights"}
    columns = ["call", "top1", "p1", "prediction_set"]
    pd.testing.assert_frame_equal(
        cupdask.load_model(folder).predict(**tumours)[columns], loaded.predict(**tumours)[columns]
    )


def test_tumours_of_a_type_that_the_model_lacks_cost_it_its_calls(parent, tumours, tmp_path):
    sheet = tumours["samples"][:200]
    mimics = sheet.assign(cancer_type=sheet["cancer_type"].mask(sheet.index % 4 == 0, "Something new"))
    summary, folder = adapt(parent, tmp_path, {"samples": mimics, "mutations": tumours["mutations"]})
    assert summary["scores"]["parent"]["call_precision"] < 0.8
    assert summary["scores"]["adapted"]["share_called"] < 0.2 * summary["scores"]["parent"]["share_called"]
    assert summary["advice"].startswith("Use the adapted model: calls fell short")
    assert load_model(folder).model.classes == load_model(parent).model.classes


def test_adapting_is_a_step_of_a_job_for_any_model(model, client, tmp_path):
    inputs = "[inputs]\nsamples = 'samples.tsv'\nmutations = 'maf'\n"
    (job := tmp_path / "job.toml").write_text(f"{inputs}[adapt]\nmodel = '{model}'\n[predict]\nno-reports = true")
    cupdask.simulate(tmp_path / "sim", samples=60, types=3, burden=30, seed=5)
    steps = cupdask.run(job, data=tmp_path / "sim", out=tmp_path / "out", cluster=client)
    assert steps[1].result["tumours"] == 60
    assert steps[2].step.options["model"] == str(tmp_path / "out/adapted")


def test_a_cohort_of_typed_reports_alone_trains_a_model(tumours, typed, client, tmp_path):
    cupdask.ingest(tmp_path / "c", samples=tumours["samples"][:300], findings=typed)
    assert cupdask.train(tmp_path / "c", out=tmp_path / "m", set=SHORT, cluster=client)["members"] == [
        "findings-network"
    ]
    table = cupdask.predict(tmp_path / "m", samples=tumours["samples"][301:341], findings=typed, out=tmp_path / "out")
    assert (table["top1"] == truth(tumours, table)).mean() > 0.75


def test_a_centre_of_nearly_one_type_does_not_teach_it_to_call_that_for_everyone(parent, tumours, elsewhere, tmp_path):
    sheet = tumours["samples"].drop(columns="fusions_assessed")
    mostly_one = pd.concat([sheet[sheet["cancer_type"] == TYPES[2]][:130], sheet.groupby("cancer_type").head(2)])
    _, folder = adapt(parent, tmp_path, elsewhere | {"samples": mostly_one.drop_duplicates()}, consecutive=True)
    table = cupdask.load_model(folder).predict(samples=sheet[400:], mutations=elsewhere["mutations"])
    of_others = truth(tumours, table) != TYPES[2]
    assert (table["top1"][of_others] == TYPES[2]).mean() > 0.5
    assert (table["call"][of_others] == TYPES[2]).mean() < 0.15


def test_adapting_sees_each_tumour_as_a_prediction_does(tmp_path):
    """Plasma loses the blood's own mutations, and a prostate cancer in a woman is refused."""
    sheet = pd.DataFrame({"sample": ["A", "B"], "specimen": ["plasma", ""], "sex": ["", "F"]})
    lines = {"A": ["TP53 R273H", "DNMT3A R882H", "TET2 Q916*"], "B": ["TMPRSS2::ERG", "PTEN loss", "AR amplification"]}
    findings = pd.DataFrame([(sample, one) for sample in lines for one in lines[sample]], columns=["sample", "finding"])
    cupdask.ingest(tmp_path / "c", samples=sheet, findings=findings)
    saved, cohort = load_model(PACKAGED["pan-cancer"]), open_cohort(tmp_path / "c")
    consulted = consult(saved.model, cohort.everyone(), evidence_edit(saved, cohort), InProcess())
    predicted = predict_samples(saved, cohort, cohort.everyone(), InProcess())
    assert saved.model.calibration.apply(consulted.opinion).probabilities == pytest.approx(predicted.probabilities)
    assert consulted.opinion.flags.refused.tolist() == predicted.flags.refused.tolist() == [False, True]
