"""One model reads exomes and panels, declared or not."""

import numpy as np
import pandas as pd
import pytest

import cupdask
from cupdask.modalities.dna.assay import COMMONLY_SEQUENCED
from cupdask.models.store.folder import load_model
from cupdask.sampling.simulation import gene_names
from tests.ensemble.tables import simulate, train, without


@pytest.fixture(scope="module")
def panel_model(tmp_path_factory, client):
    """Trained on two panels, of the first 100 and the first 80 genes."""
    folder = tmp_path_factory.mktemp("panel")
    tables = simulate(folder / "sim", 4, 400, burden=100)
    tables["samples"]["assay"] = np.resize(["P100", "P80"], 400)
    tables["panels"] = pd.DataFrame(
        [(f"P{size}", gene) for size in (100, 80) for gene in gene_names(size)], columns=["panel", "gene"]
    )
    return train(tables, folder, client)


@pytest.fixture
def on_panel(predict, new_dna):
    """Predict the tumours as a panel of the first `size` genes shows them."""

    def on_panel(model, assay, size, declared=True):
        maf = new_dna["mutations"]
        tables = {
            "samples": new_dna["samples"].assign(assay=assay),
            "mutations": maf[maf["Hugo_Symbol"].isin(gene_names(size))].drop(columns="CONTEXT"),
        }
        panels = {"panels": pd.DataFrame({"panel": assay, "gene": gene_names(size)})} if declared else {}
        table = predict(tables | panels, model)
        return table.assign(right=table["top1"] == new_dna["samples"]["cancer_type"], called=table["call"] != "")

    return on_panel


def test_panels_are_read_on_the_genes_that_they_and_the_model_share(panel_model, on_panel):
    known = on_panel(panel_model, "P100", 100, declared=False)
    assert known["called"].mean() > 0.3
    # Some simulated hot spots lie at round positions. Only the mutations in further genes show that to be chance.
    is_round = known["flag_codes"].str.contains("rounded_positions")
    assert is_round.mean() < 0.01
    pd.testing.assert_frame_equal(on_panel(panel_model, "Larger", 900)[~is_round], known[~is_round])
    pd.testing.assert_frame_equal(on_panel(panel_model, "Renamed", 80), on_panel(panel_model, "p80", 80, False))
    smaller, blank = on_panel(panel_model, "P80", 80), on_panel(panel_model, "P100", 80, declared=False)
    assert not np.allclose(smaller["p1"], blank["p1"], atol=1e-3, equal_nan=True)


@pytest.mark.parametrize("size", [30, 60])
@pytest.mark.parametrize("trained", ["ensemble", "panel_model"])
def test_any_declared_panel_is_read_and_calibrated(request, on_panel, trained, size):
    table = on_panel(request.getfixturevalue(trained), "New", size).query("flags == ''")
    assert len(table) > 150
    assert table["right"].mean() > 0.6
    assert abs(table["p1"].mean() - table["right"].mean()) < 0.1
    assert (table["called"] & ~table["right"]).mean() < 0.05


@pytest.mark.parametrize(
    ("assay", "flag"), [("New", "give --panels"), ("", "give --assay"), ("exome", "lie mostly in panel genes")]
)
def test_an_undeclared_panel_is_judged_cautiously_and_says_so(panel_model, on_panel, assay, flag):
    declared, concealed = on_panel(panel_model, "New", 60), on_panel(panel_model, assay, 60, declared=False)
    cautious = concealed["flag_codes"].str.contains("undeclared_panel")
    assert cautious.mean() > 0.7
    assert concealed["flags"][cautious].str.contains(flag).all()
    assert (concealed["p1"][cautious & concealed["called"]] >= 0.95).all()
    assert concealed["called"][cautious].mean() <= declared["called"][cautious].mean()


@pytest.mark.parametrize(
    ("assay", "genes", "flag"),
    [("Panel300", gene_names(300), "this is a panel"), ("", COMMONLY_SEQUENCED, "the mutations lie mostly in panel")],
)
def test_a_model_of_exomes_alone_refuses_a_panel(model, predict, new_dna, assay, genes, flag):
    maf = new_dna["mutations"].assign(Hugo_Symbol=np.resize(genes, len(new_dna["mutations"])))
    table = predict({"samples": new_dna["samples"][:5].assign(assay=assay), "mutations": maf}, model)
    assert (table["call"] == "").all()
    assert table["flags"].str.contains(f"unsupported assay: {flag}").all()


def test_a_mutation_off_the_declared_panel_is_used_and_a_wrong_panel_is_noticed(panel_model, predict, new_dna):
    maf = new_dna["mutations"].drop(columns="CONTEXT")

    def declared_as(size, shown):
        panel = pd.DataFrame({"panel": "New", "gene": gene_names(size)})
        calls = maf[maf["Hugo_Symbol"].isin(gene_names(shown))]
        return predict(
            {"samples": new_dna["samples"].assign(assay="New"), "mutations": calls, "panels": panel}, panel_model
        )

    within, beyond = declared_as(70, 70), declared_as(70, 100)
    is_noted = beyond["flags"].str.contains("outside the stated panel")
    has_changed = (beyond["p1"] - within["p1"]).abs() > 1e-6
    assert has_changed.sum() > 20
    assert is_noted[has_changed].all()
    assert declared_as(1, 100)["flags"].str.contains("most mutations lie outside the stated panel").sum() > 20


@pytest.mark.parametrize(("assay", "refused"), [("genome", True), ("exome", False)])
def test_a_genome_without_consequences_is_refused(predict, new_dna, assay, refused):
    sheet = new_dna["samples"][:1].assign(assay=assay)
    maf = (
        new_dna["mutations"][:600]
        .drop(columns="Variant_Classification")
        .assign(Tumor_Sample_Barcode=sheet["sample"][0])
    )
    (flags,) = predict({"samples": sheet, "mutations": maf})["flags"]
    assert ("a genome's mutations need consequences" in flags) == refused


def test_panels_genes_may_come_with_training_and_are_asked_for_if_missing(client, tmp_path, write, caplog):
    tables = simulate(tmp_path / "sim", 4, 90, burden=10)
    tables["samples"]["assay"] = np.resize(["P100", "Secret"], 90)
    listed = write("panels.tsv", "panel gene", *(f"p100 {gene}" for gene in [*gene_names(100), "QUIET"]))
    assay = load_model(train(tables, tmp_path, client, panels=listed)).model.dna.featuriser.assay
    assert set(np.array(assay.genes)[assay.panels["p100"]]) == {*gene_names(100), "QUIET"}
    assert sum(message.startswith("The genes of 'Secret' are unknown") for message in caplog.messages) == 1


def test_evidence_that_training_lacked_is_neither_claimed_nor_passed_over(panel_model, predict, tmp_path):
    assert cupdask.info(panel_model)["evidence"] == ["mutations", "panel", "sbs96", "findings"]
    tables = simulate(tmp_path / "sim", 1, 6, "segments", "fusions", "copy_number")
    tables["samples"]["fusions_assessed"] = "yes"
    table = predict(tables, panel_model)
    for words in ("copy-number segments", "fusions", "copy number"):
        assert table["flags"].str.contains(f"{words} not used by this model").all()


def test_evidence_that_needs_another_kind_beside_it_says_so(predict, new):
    table = predict(without(new, "mutations") | {"samples": new["samples"].head(5)})
    assert table["flags"].str.contains("copy number not used without mutations").all()
