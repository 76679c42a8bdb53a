"""What the tables and pages of the default model say, and never say."""

import re

import numpy as np
import pandas as pd
import pytest

from cupdask.sampling.simulation import gene_names
from tests.ensemble.tables import SAMPLE, page_text, without

ANSWERS = ("Leading types", "leads", "Not ruled out", "Evidence for and against", "were right", "No SIMG", "Used")


@pytest.fixture(scope="module")
def few(new_dna):
    return new_dna | {"samples": new_dna["samples"][:12]}


def test_a_judged_samples_page_has_an_answer(predict, few, out):
    table = predict(few, reports=True)
    pages = " ".join(page_text(out, sample) for sample in table["sample"])
    assert [words for words in ANSWERS if words not in pages] == []


def test_a_vcf_that_names_no_genes_gets_no_answer_and_no_absent_mutation(predict, few, tmp_path, out):
    sheet = few["samples"][:1]
    calls = few["mutations"][few["mutations"][SAMPLE] == sheet["sample"][0]]
    records = calls[["Chromosome", "Start_Position", "Reference_Allele", "Tumor_Seq_Allele2"]].to_numpy()
    (tmp_path / "SIM1-000001.vcf").write_text(
        "##fileformat=VCFv4.2\n##reference=GRCh38\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        + "".join("{}\t{}\t.\t{}\t{}\t.\tPASS\tSOMATIC\n".format(*record) for record in records)
    )
    answer = predict({"samples": sheet}, reports=True, mutations=tmp_path / "SIM1-000001.vcf").iloc[0]
    page = page_text(out, answer["sample"])
    assert answer["call"] == ""
    assert "name no genes" in answer["flags"]
    assert "name no genes" in page
    assert [words for words in ANSWERS if words in page] == []


@pytest.mark.parametrize("declared", [True, False])
def test_a_page_lists_as_absent_only_what_a_panel_is_known_to_cover(predict, few, out, declared):
    """Of an undeclared panel, only the genes with a call are known to have been sequenced."""
    genes, maf = gene_names(60)[::2], few["mutations"]
    tables = {"samples": few["samples"].assign(assay="Half"), "mutations": maf[maf["Hugo_Symbol"].isin(genes)]}
    panels = {"panels": pd.DataFrame({"panel": "Half", "gene": genes})} if declared else {}
    pages = {sample: page_text(out, sample) for sample in predict(tables | panels, reports=True)["sample"]}
    assert any("Evidence for and against" in page for page in pages.values())
    absent = {(sample, gene) for sample, page in pages.items() for gene in re.findall(r"No [a-z -]*(SIMG\d+)", page)}
    assert {gene for _, gene in absent} <= set(genes)
    assert bool(absent - set(zip(maf[SAMPLE], maf["Hugo_Symbol"], strict=True))) == declared


def test_a_declared_normal_gets_no_call_and_no_answer_but_keeps_its_row(predict, few, read_tsv, out):
    assert (predict(few)["call"] != "").any()
    table = predict(few | {"samples": few["samples"].assign(sample_type="normal")}, reports=True)
    assert (table["call"] == "").all()
    assert table["flags"].str.contains("declared to be normal").all()
    assert read_tsv(out / "probabilities.tsv").dropna()["sample"].tolist() == table["sample"].tolist()
    for page in ("index", *table["sample"]):
        assert [words for words in ANSWERS if words in page_text(out, page)] == []
    assert "sim_" not in page_text(out, "index")


def test_a_type_that_sex_rules_out_is_never_called_and_no_other_takes_its_place(predict, new):
    table = predict(new | {"samples": new["samples"].assign(sex="female")})
    table = table[new["samples"]["cancer_type"] == "sim_prostate"]
    assert (table["call"] == "").mean() > 0.9
    assert "sim_prostate" not in set(table["call"])
    assert table["flags"].str.contains("sex rules out").mean() > 0.9


def test_a_sex_that_rules_out_the_type_which_would_lead_is_flagged(predict, new_dna):
    unstated, female = (predict(new_dna | {"samples": new_dna["samples"].assign(sex=sex)}) for sex in ("", "female"))
    would_lead, flagged = unstated["top1"] == "sim_prostate", female["flags"].str.contains("sex rules out")
    assert (would_lead & (unstated["p1"] < 0.7)).sum() > 5
    assert flagged.tolist() == would_lead.tolist()


@pytest.fixture(scope="module")
def swapped(new):
    ids = new["samples"].sort_values("cancer_type", kind="stable")["sample"]
    return new | {"expression": new["expression"][ids].set_axis(np.roll(ids, len(ids) // 2), axis=1)}


def test_swapped_expression_is_refused(predict, swapped):
    by_dna, table = predict(without(swapped, "expression")), predict(swapped)
    sure = (by_dna["p1"] > 0.9) & (by_dna["top1"] == swapped["samples"]["cancer_type"]) & (table["purity"] > 0.45)
    sure &= predict(without(swapped, "mutations", "copy_number"))["status"] != "refused"
    assert sure.sum() > 30
    assert (table["call"][sure] == "").all()
    assert table["flags"][sure].str.contains("DNA and RNA disagree|sex rules out sim_prostate(?!,)|points to").all()
    assert table["flags"][sure].str.contains("DNA and RNA disagree").mean() > 0.7


def test_swapped_expression_is_refused_where_dna_rules_its_type_out_without_being_sure(predict, probabilities, swapped):
    by_dna, by_rna = (probabilities(without(swapped, *other)) for other in (["expression"], ["mutations"]))
    overlap = (by_dna * by_rna).sum(axis=1).to_numpy()  # under 0.06, three types give a Bayes factor under 0.25
    unsure_but_apart = (overlap < 0.06) & (by_dna.max(axis=1) < 0.8)
    assert unsure_but_apart.sum() > 3
    assert (predict(swapped)["status"].to_numpy()[unsure_but_apart] == "refused").all()


def test_dna_and_rna_that_lean_apart_are_flagged_in_the_table_as_on_the_page(predict, swapped, out):
    tables = swapped | {"samples": swapped["samples"][:40].assign(sex="")}
    by_dna, by_rna = predict(without(tables, "expression")), predict(without(tables, "mutations", "copy_number"))
    table = predict(tables, reports=True)
    apart = (table["evidence"] == "both") & (by_dna["top1"] != by_rna["top1"])
    assert (apart & (by_dna["p1"] < 0.8)).any()
    for row in np.flatnonzero(apart):
        assert f"DNA favours {by_dna['top1'][row]}, but RNA favours {by_rna['top1'][row]}" in table["flags"][row]
    for answer in table.itertuples():
        assert answer.flags.lower() in page_text(out, answer.sample).lower().replace(". note:", ";")


def test_a_prediction_set_holds_90_percent_of_the_probability(predict, new_dna, read_tsv, out):
    sets = predict(new_dna).query("status != 'refused'")["prediction_set"].str.get_dummies(";")
    assert (sets * read_tsv(out / "probabilities.tsv").loc[sets.index, list(sets)]).sum(axis=1).min() > 0.9 - 1e-5
    assert set(sets.sum(axis=1)) == {1, 2, 3}
