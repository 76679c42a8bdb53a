"""One tumour gets one answer from a packaged model, however its files spell it."""

import pandas as pd
import pytest

import cupdask
from cupdask.cli.main import main
from cupdask.errors import InputError

COLUMNS = ["gene", "chr", "pos", "ref", "alt", "effect", "HGVSp"]
KRAS = ("KRAS", 12, 25398284, "C", "T", "missense", "p.G12D")
TP53 = ("TP53", 17, 7578406, "C", "T", "missense", "p.R175H")
APC = ("APC", 5, 112175639, "C", "T", "nonsense", "p.R1450*")
TERT = ("TERT", 5, 1295228, "G", "A", "5'Flank", "")
ON_GRCH38 = {25398284: 25245350, 7578406: 7675088, 112175639: 112839942, 55592178: 54726012, 55592184: 54726018}


def maf(*rows, build=""):
    table = pd.DataFrame(rows, columns=COLUMNS).assign(sample="P1")
    return table.replace({"pos": ON_GRCH38}) if build == "GRCh38" else table


@pytest.fixture(scope="module")
def answer():
    model = cupdask.load_model("pan-cancer")
    return lambda calls, **inputs: model.probabilities(mutations=calls, assay="IMPACT410", **inputs).iloc[0]


@pytest.mark.parametrize(
    ("gene", "chromosome", "effect", "left", "right", "elsewhere"),
    [
        ("APC", 5, "frameshift", (112175951, "-", "A"), (112175957, "-", "A"), (112175957, "-", "C")),
        ("APC", 5, "frameshift", (112175212, "AAAAG", "-"), (112175216, "GAAAA", "-"), (112175216, "AAAAG", "-")),
    ],
)
def test_an_indel_is_one_hot_spot_at_either_end_of_its_repeat(answer, gene, chromosome, effect, left, right, elsewhere):
    left, right, elsewhere = ((gene, chromosome, *place, effect, "") for place in (left, right, elsewhere))
    expected = answer(maf(TP53, left))
    assert answer(maf(TP53, right)).equals(expected)
    assert answer(maf(TP53, left, right)).equals(expected)
    assert (answer(maf(TP53, elsewhere)) - expected).abs().max() > 0.001


def test_an_indel_is_found_at_either_end_on_the_other_build_too(answer):
    left, right = (("KIT", 4, at, "-", "TGCCTA", "in_frame", "") for at in (55592178, 55592184))
    assert answer(maf(right, build="GRCh38"), build="GRCh38").equals(answer(maf(left), build="GRCh37"))


def test_a_respelt_indel_does_not_hide_that_positions_count_from_0():
    calls = maf(KRAS, ("APC", 5, 112175951, "-", "A", "frameshift", "")).eval("pos = pos - 1")
    assert "zero_based" in cupdask.load_model("msk-panel").predict(mutations=calls)["flag_codes"][0]


@pytest.mark.parametrize(("typed", "row"), [("KRAS p.Gly12Asp", KRAS), ("APC R1450X", APC), ("TERT promoter", TERT)])
def test_a_typed_mutation_joins_a_file_that_lacks_it_and_counts_once(answer, typed, row):
    without, whole = answer(maf(TP53)), answer(maf(TP53, row))
    assert answer(maf(TP53, row), finding=[typed, "TP53 mutation"]).equals(whole)
    # A typed mutation has no bases, so it lacks only its part in the spectrum.
    assert (answer(maf(TP53), finding=typed) - whole).abs().sum() < 0.4 * (without - whole).abs().sum()


def test_the_report_lists_a_typed_mutation_beside_the_files(tmp_path):
    cupdask.predict("pan-cancer", mutations=maf(TP53), finding=["KRAS G12D", "TERT C228T"], out=tmp_path)
    page = (tmp_path / "reports/P1.html").read_text()
    assert all(f"<li>{name}</li>" in page for name in ("TP53 R175H", "KRAS G12D", "TERT promoter"))


@pytest.mark.parametrize("build", ["GRCh37", "GRCh38"])
def test_an_unstated_build_is_told_by_the_genes_or_by_the_positions_alone(build, tmp_path):
    bare = maf(KRAS, TP53, APC, build=build).drop(columns=["gene", "effect", "HGVSp"])
    for calls, expected in ((maf(KRAS, build=build), build), (bare, build), (bare[:1], None)):
        assert cupdask.ingest(tmp_path / "c", mutations=calls, dry_run=True).build == expected


def test_unstated_builds_are_not_mixed(tmp_path):
    on_37, on_38 = maf(KRAS, TP53, APC), maf(KRAS, TP53, APC, build="GRCh38").assign(sample="P2")
    with pytest.raises(InputError, match="only on GRCh37, and others only on GRCh38"):
        cupdask.ingest(tmp_path / "c", mutations=pd.concat([on_37, on_38]))
    cupdask.ingest(tmp_path / "c", mutations=on_37, build="GRCh37")
    with pytest.raises(InputError, match=r"is on GRCh38, but .* is on GRCh37"):
        cupdask.ingest(tmp_path / "c", mutations=on_38)


def test_the_terminal_names_no_type_for_a_refused_sample(tmp_path, write, capsys):
    maf(KRAS, APC).to_csv(tmp_path / "a.csv", index=False)
    for kind, status in {"primary": "called", "normal": "refused"}.items():
        sheet = write("s.tsv", "sample sample_type assay", f"P1 {kind} IMPACT410")
        inputs = f"--mutations={tmp_path}/a.csv", f"--samples={sheet}"
        main(["predict", "msk-panel", *inputs, "--no-reports", f"--out={tmp_path / kind}"])
        printed = capsys.readouterr().out
        assert (status in printed, "Colorectal" in printed) == (True, status == "called")


def test_the_pooled_rare_types_are_not_counted_as_a_type(capsys):
    main(["info", "pan-cancer"])
    assert "of 38 cancer types" in capsys.readouterr().out
    assert len(cupdask.load_model("pan-cancer").types) == 38
