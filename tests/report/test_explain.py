import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import cupdask
from cupdask.cli.main import main
from cupdask.cluster.executor import InProcess
from cupdask.cohort.store import open_cohort
from cupdask.explanation.mutations import recurrence
from cupdask.models.store.folder import PACKAGED, load_model
from cupdask.readers.vocabulary import SBS96

VARIANT = ["Chromosome", "Start_Position", "Reference_Allele", "Tumor_Seq_Allele2"]


@pytest.fixture(scope="module")
def maf(simulated):
    maf = pd.read_csv(next((simulated / "maf").iterdir()), sep="\t", comment="#")
    return maf.drop_duplicates(["Tumor_Sample_Barcode", *VARIANT])


def test_odds_ratios_are_for_one_sd_against_the_reference(model, cohort, maf, write, tmp_path):
    weights = np.random.default_rng(0).dirichlet(np.ones(96), 2)
    table = write(
        "simulated_signatures.tsv",
        "Type SBS2 SBS13",
        *(f"{name} {a} {b}" for name, a, b in zip(SBS96, *weights, strict=True)),
    )
    found = cupdask.explain(model, out=tmp_path / "out", reference_type="SIM_TYPE_01", signatures=table)
    dna = load_model(model).model.dna
    contrast = pd.Series(dna.lasso.richest.coef @ [-1, 0, 1], [column.label for column in dna.featuriser.columns.each])

    gene, *_, ratio = found["odds_ratios_genes"].iloc[0]
    calls = maf[
        (maf["Hugo_Symbol"] == gene) & maf["Variant_Classification"].isin(["Missense_Mutation", "Nonsense_Mutation"])
    ]
    counts = calls["Tumor_Sample_Barcode"].value_counts().reindex(open_cohort(cohort).samples["sample"], fill_value=0)
    assert ratio == pytest.approx(np.exp(counts.std(ddof=0) * contrast[gene]))

    spectra = np.vstack(
        [block.read(["sbs96"]).matrix("sbs96", SBS96) for block in open_cohort(cohort).everyone().blocks]
    )
    apobec = weights.mean(axis=0)
    expected = np.exp(apobec @ contrast[list(SBS96)] * (spectra @ apobec).std())
    assert found["odds_ratios_signatures"].set_index("signature_group")["sim_type_03"].to_dict() == {
        "APOBEC": pytest.approx(expected)
    }


def test_recurrence_matches_a_count_of_the_maf_however_the_keys_are_split(cohort, maf, monkeypatch):
    opened = open_cohort(cohort)
    patients = pd.Series(np.arange(len(opened.samples)) // 2, opened.samples["sample"])
    monkeypatch.setattr(sys.modules[recurrence.__module__], "_CALLS_PER_TASK", 5000)
    counts = recurrence(opened.everyone(), patients.to_numpy(), "all", InProcess())
    assert counts.variants == maf.groupby(VARIANT).size().value_counts().to_dict()
    carriers = maf.assign(patient=maf["Tumor_Sample_Barcode"].map(patients)).groupby(VARIANT)["patient"]
    assert counts.unseen.sum() == (carriers.transform("nunique") == 1).sum()


def test_analyses_without_their_tables_are_skipped_with_the_remedy(model, tmp_path, capsys):
    assert main(["explain", str(model), "--out", str(tmp_path)]) == 0
    printed, page = capsys.readouterr().out, (tmp_path / "report.html").read_text()
    for remedy in ("--signatures", "--gene-list", "--gene-sets", "--network", "give a cohort"):
        assert remedy in printed
        assert remedy in page


def test_a_gene_is_selected_for_any_of_its_features_and_fusions_and_regions_have_odds_ratios(tmp_path):
    found = cupdask.explain("msk-panel", out=tmp_path)
    dna = load_model(PACKAGED["msk-panel"]).model.dna
    weighed = [
        column for column, row in zip(dna.featuriser.columns.each, dna.lasso.richest.coef, strict=True) if row.any()
    ]
    by_mutations = {column.gene for column in weighed if column.kind in ("mutated", "truncated")}
    assert "APC" in by_mutations
    assert by_mutations <= set(found["selected_genes"]["gene"])
    assert found["odds_ratios_genes"].set_index("gene").loc["TMPRSS2 fusion"].idxmax() == "Prostate Cancer"
    assert found["odds_ratios_regions"].set_index("region").loc["12p, part 1 of 2"].idxmax() == "Germ Cell Tumor"


def test_an_unknown_reference_type_lists_the_known(model, tmp_path):
    with pytest.raises(cupdask.InputError, match=r"no type 'PRAD'.*sim_type_01"):
        cupdask.explain(model, out=tmp_path, reference_type="PRAD")


def test_a_job_finds_a_planted_pathway_and_module_among_the_selected_genes(
    trained, rna_cohort, client, write, read_tsv, tmp_path
):
    model = trained("xgboost")
    selected = cupdask.info(model)["chosen"]["genes"]
    others = [gene for gene in load_model(model).model.rna.genes if gene not in selected]
    write("sets.gmt", f"planted . {' '.join(selected[:5])} UNMEASURED", f"idle . {selected[9]} {' '.join(others[:60])}")
    write("edges.tsv", *map(" ".join, combinations([*selected[:5], others[0]], 2)), f"{selected[0]} {selected[7]}")
    write("genes.txt", selected[0].lower(), others[0], "UNMEASURED")
    tables = 'gene-sets = "sets.gmt"\nnetwork = "edges.tsv"\ngene-list = "genes.txt"'
    (tmp_path / "job.toml").write_text(f'cohort = "{rna_cohort}"\n[explain]\nmodel = "{model}"\n{tables}')
    found = cupdask.run(tmp_path / "job.toml", out=tmp_path / "out", cluster=client)[0].result
    assert found["enrichment_1"].query("fdr < 0.05")[["set", "selected", "measured"]].to_numpy().tolist() == [
        ["planted", 5, 5]
    ]
    assert found["modules"]["genes"].tolist() == [";".join(sorted(selected[:5]))]
    assert found["module_enrichment"]["set"].tolist() == ["planted"]
    assert found["overlap"]["gene"].tolist() == [selected[0]]

    tumours = read_tsv(tmp_path / "out/explanation/report_files/atlas.tsv").query("kind == 'tumour'").set_index("name")
    centroids, samples = (tumours[tumours["sample"].isna() == flag][["x", "y"]] for flag in (True, False))
    nearest = np.linalg.norm(samples.to_numpy()[:, None] - centroids.to_numpy(), axis=2).argmin(axis=1)
    assert (centroids.index[nearest] == samples.index).mean() > 0.7


@pytest.mark.parametrize("name", ["ensemble", "recorded-variants", "locup"])
def test_other_kinds_of_model_are_explained_without_a_cohort(trained, name, tmp_path):
    found = cupdask.explain(trained(name), out=tmp_path)
    tables = {analysis for analysis, table in found.items() if not isinstance(table, str)}
    assert ("odds_ratios_variants" in tables) == (name != "locup")
    assert ({"atlas", "selected_genes"} <= tables) == (name != "recorded-variants")
