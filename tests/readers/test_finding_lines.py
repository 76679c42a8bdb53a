import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cupdask.evidence.ledger import GERMLINE
from cupdask.readers.findings.alterations import Alteration, LineReading, read_finding
from cupdask.readers.findings.words import PHRASES
from cupdask.readers.mutations.raw import AMINO_ACIDS

LINES = {
    ("KRAS", "missense", "G12C"): [
        "KRAS G12C",
        "kras p.g12c",
        "KRAS p.(Gly12Cys)",
        "KRAS:p.Gly12Cys",
        "KRAS NM_004985.5:c.34G>T (p.G12C) 23%",
        "KRAS NP_004976.2:p.G12C Missense_Mutation",
        "KRAS KRAS G12C.",
        "NM_004985.5(KRAS):c.34G>T (p.Gly12Cys)",
        "K-RAS Exon 2 | p.G12C VAF=35%",
    ],
    ("EGFR", "missense", "G719"): ["EGFR G719X", "EGFR G719"],
    ("H3F3A", "missense", "K28M"): ["H3F3A K27M", "H3F3A p.Lys28Met"],
    ("TP53", "nonsense", "R213*"): ["TP53 R213*", "TP53 R213X", "TP53 p.Arg213Ter", "TP53 p.Arg213*", "TP53 R213Ter"],
    ("TP53", "frameshift", "A138Cfs*27"): ["TP53 p.A138Cfs*27", "TP53 p.(Ala138CysfsTer27)", "TP53 A138CfsTer27"],
    ("APC", "frameshift", "T1556fs"): [
        "APC T1556fs",
        "APC p.Thr1556fs",
        "APC p.TI1556fs",
        "APC T1556fs Frame_Shift_Del",
    ],
    ("EGFR", "in_frame", "E746_A750del"): ["EGFR p.Glu746_Ala750del", "EGFR exon 19 deletion (E746_A750del)"],
    ("EGFR", "in_frame", "L747_P753delinsS"): ["EGFR p.Leu747_Pro753delinsSer", "EGFR L747_P753DELINSS"],
    ("EGFR", "in_frame", "D770_N771insSVD"): ["EGFR p.Asp770_Asn771insSerValAsp"],
    ("ERBB2", "in_frame", "Y772_A775dup"): ["ERBB2 p.Y772_A775dup"],
    ("EGFR", "in_frame", ""): ["EGFR exon 19 deletion", "EGFR ex20ins", "EGFR in-frame deletion"],
    ("VHL", "start_lost", "M1?"): ["VHL p.M1?", "VHL p.Met1?", "VHL p.M1_?4"],
    ("ETV6", "nonstop", "*453Gext*30"): ["ETV6 p.*453Gext*30", "ETV6 p.Ter453GlyextTer30", "ETV6 p.*453Glyext*30"],
    ("CDKN2A", "silent", "L65="): ["CDKN2A p.L65=", "CDKN2A p.Leu65="],
    ("PTPRD", "silent", "*224*"): ["PTPRD *224*", "PTPRD p.Ter224Ter"],
    ("TP53", "splice_site", "X125_splice"): ["TP53 X125_splice", "TP53 p.X125_splice Splice_Site"],
    ("MET", "splice_site", ""): [
        "MET exon 14 skipping",
        "METex14 skipping",
        "MET exon 14 deletion",
        "MET splice site 2888-35_2889>A",
        "MET c.3028+1G>A",
        "MET splice site 3028+1G>A",
        "MET splice",
    ],
    ("TERT", "promoter", ""): [
        "TERT promoter",
        "TERT c.-124C>T",
        "TERT promoter -146C>T",
        "TERT C228T",
        "TERTp C228T",
        "TERT g.1295228C>T",
    ],
    ("RB1", "mutation", ""): ["RB1 mutation", "RB1 loss of function"],
    ("NKX2-1", "amplification", ""): ["NKX2-1 amplification", "Amplification of NKX2-1", "NKX2-1 copy number gain"],
    ("PTEN", "loss", ""): ["PTEN loss", "PTEN homozygous deletion", "PTEN deep deletion", "PTEN loss exons 2-5"],
    ("EML4", "fusion", "", "ALK"): [
        "EML4::ALK",
        "EML4-ALK",
        "EML4_ALK fusion",
        "EML4 - ALK fusion",
        "EML4(NM_019063)-ALK(NM_004304) fusion (E13; A20)",
        "EML4--ALK fusion",
        "ALK EML4-ALK fusion (Variant 1)",
        "EML4(13)-ALK(20) fusion",
        "EML4\N{EN DASH}ALK Fusion",
    ],
    ("SEC61G", "fusion", "", "EGFR"): ["SEC61G::EGFR", "SEC61G-EGFR fusion"],
    ("HLA-DMB", "in_frame", "S45_N47del"): ["HLA-DMB p.S45_N47del"],
    ("FLT3", "in_frame", ""): ["FLT3-ITD", "FLT3 ITD"],
    ("TP53", "splice_site", ""): ["TP53 c.-29+1G>A", "TP53 splice site 1-2A>G"],
    ("CDKN2A", "loss", ""): ["CDKN2A (p16) loss", "CDKN2Ap16INK4A Deletion", "CDKN2A/B CDKN2A loss"],
    ("ERBB2", "amplification", ""): ["ERBB2 (HER2) amplification", "ERBB2-amplified", "ERBB2 amplification high (+++)"],
    ("ALK", "fusion", "", ""): ["ALK fusion", "ALK rearrangement"],
    ("EGFR", "fusion", "", "EGFR"): ["EGFRvIII", "EGFR exon 2-7 deletion", "EGFR-EGFR fusion", "EGFR intragenic"],
}


def _lines_by_reading():
    sections = re.split(r"^= ", Path(__file__).with_name("finding_lines.txt").read_text("utf-8"), flags=re.MULTILINE)
    return {reading: lines for reading, *lines in map(str.splitlines, sections[1:])}


REPORTED = _lines_by_reading()
# Lines of one finding, without a verdict or a remark of their own.
PLAIN = st.sampled_from(
    [
        *("KRAS G12D", "KRAS c.35G>A", "TP53 p.(Arg213Ter)", "APC T1556fs*3", "RB1 mutation", "TERT promoter"),
        *("EGFR exon 19 deletion", "MET exon 14 skipping", "TP53 splice site 376-1G>A", "KIT D816X", "EGFRvIII"),
        *("ERBB2 amplification", "PTEN loss", "EML4::ALK", "TMPRSS2-ERG fusion", "ALK rearrangement"),
    ]
)
DENIALS = st.sampled_from(
    [
        *("no {}", "No evidence of {}", "negative for {}", "Not detected: {}", "no {} detected", "absence of {}"),
        *("{} not detected", "{}: negative", "{}, not found", "{} (-)", "{} absent", "{} VAF 0%", "{} - ND"),
        *("{} equivocal", "{} (likely benign)", "germline {}", "{}; failed", "{} indeterminate"),
    ]
)
REMARKS = ["VAF 23%", "(AF 0.21)", "Tier II", "pathogenic", "VUS", "somatic", "detected", "NM_004985.5", "depth 512"]


def alterations(line):
    return list(read_finding(line).findings)


@pytest.mark.parametrize("meant", LINES, ids=" ".join)
def test_every_spelling_of_a_finding_gives_the_same_one(meant):
    assert {line: alterations(line) for line in LINES[meant]} == dict.fromkeys(LINES[meant], [Alteration(*meant)])  # noqa: RUF024


def test_a_line_may_hold_several_findings():
    assert alterations("CDKN2A/B loss") == [Alteration("CDKN2A", "loss"), Alteration("CDKN2B", "loss")]
    assert [one[1:3] for one in alterations("EGFR L858R, T790M; amplification")] == [
        ("missense", "L858R"),
        ("missense", "T790M"),
        ("amplification", ""),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "KRAS",
        "G12C",
        "KRAS wild type",
        "no ALK fusion",
        "ALK fusion not detected",
        "ERBB2 not amplified",
        "no amplification",
        "BRCA2 loss of heterozygosity",
        "KRAS G12Z",
        "MYC gain",
        "ERG-wildtype",
        "HER2-low",
        "EGFR L858R (-)",
        "EGFR L858R 0%",
        "TMPRSS2-ERG (-)",
        "AR V7",
        "MYC low-level gain",
        "KRAS G12C TP53 R175H",
        "KRAS EML4::ALK",
    ],
)
def test_what_is_no_finding_is_not_read_as_one(line):
    assert alterations(line) == []


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(list(AMINO_ACIDS)[:20]), min_size=3, max_size=6), st.integers(2, 5000), st.data())
def test_three_letters_and_one_mean_the_same(residues, place, data):
    form = data.draw(st.sampled_from(["{0}{p}{1}", "{0}{p}{1}fs", "{0}{p}_{1}{q}del", "{0}{p}_{1}{q}ins{r}"]))
    long, short = (
        alterations("TP53 p." + form.format(*names, p=place, q=place + 1, r="".join(names[2:])))
        for names in (residues, [AMINO_ACIDS[name] for name in residues])
    )
    assert len(long) == 1
    assert long == short


def test_a_number_of_copies_must_fit_an_amplification_or_a_deep_deletion():
    for line in ("PTEN loss (1 copy)", "PTEN loss, copy number 1", "ERBB2 copy number gain, 3 copies"):
        assert alterations(line) == []
    assert [one.event for one in alterations("PTEN loss, copy number 0")] == ["loss"]
    assert [one.event for one in alterations("ERBB2 copy number gain, 12 copies")] == ["amplification"]


@pytest.mark.parametrize("meant", REPORTED)
def test_laboratories_lines_are_read_as_they_are_meant(meant):
    parts = [] if meant == "fault" else meant.split(", ")
    reasons = [part[1:] for part in parts if part.startswith("-")]
    for line in REPORTED[meant]:
        findings, left_out, fault = read_finding(line)
        assert bool(fault) == (meant == "fault"), line
        assert {" ".join(filter(None, one)) for one in findings} == {part for part in parts if part[0] != "-"}, line
        assert len(set(left_out)) == len(reasons), line
        assert all(word in " ".join(left_out) for word in reasons), line


def test_germline_has_the_reason_that_the_ledger_does_not_list():
    assert read_finding("BRCA2 S1982fs (germline, benign)") == LineReading(left_out=(GERMLINE,))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("RB1 c.958C>T", "add the protein change"),
        ("KRAS c.35A>G", "add the protein change"),  # the reference has G there
        ("possible ALK fusion", "'possible'"),
        ("KRAS G12D, BRAF V600E not detected", "its own line"),
        ("KRAS G12D " * 101, "1,000 characters"),
    ],
)
def test_a_fault_names_its_cause(line, cause):
    assert cause in read_finding(line).fault


@settings(max_examples=300, derandomize=True, deadline=None)
@given(PLAIN, DENIALS)
def test_what_is_denied_is_understood_and_left_out(line, denial):
    findings, left_out, fault = read_finding(denial.format(line))
    assert (findings, len(left_out), fault) == ((), 1, "")


@settings(max_examples=500, derandomize=True, deadline=None)
@given(PLAIN, PLAIN, DENIALS, st.sampled_from([" ", ", ", "; ", " and ", ". ", " / ", " or "]), st.booleans())
def test_a_denied_finding_never_counts_beside_another(affirmed, denied, denial, joint, is_first):
    assume(not (is_first and joint == " " and denial[2] in ",;"))  # "A, not found B" denies B
    parts = [affirmed, denial.format(denied)]
    assert set(alterations(joint.join(parts[::-1] if is_first else parts))) <= set(alterations(affirmed))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    PLAIN,
    st.lists(st.sampled_from(REMARKS), max_size=3, unique=True),
    st.sampled_from([" ", "  ", "\t", ", ", "\N{NO-BREAK SPACE}", " | "]),
    st.sampled_from([str, str.lower, str.upper]),
    st.sampled_from(["{}", "- {}", "3. {}", " {}. "]),
)
def test_case_spacing_and_remarks_change_nothing(line, remarks, space, case, frame):
    assert len(alterations(line)) == 1
    assert read_finding(frame.format(case(space.join([line, *remarks])))) == read_finding(line)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(PLAIN, min_size=2, max_size=4, unique_by=lambda line: line[:3].replace("EML", "ALK")))
def test_a_list_gives_each_of_its_findings(lines):
    assert alterations(", ".join(lines)) == [finding for line in lines for finding in alterations(line)]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(PLAIN | st.sampled_from([*PHRASES, *"-/,;+0"]) | st.text(max_size=4), max_size=6).map(" ".join))
def test_any_text_gives_a_reading_or_else_a_fault(line):
    findings, left_out, fault = read_finding(line)
    assert bool(findings or left_out) != bool(fault)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["KRAS", "TP53", "TERT", "H3F3A", "TTF1", "A2M", "C3", "MET", "MB", "HER2", "SIMG1"]),
    st.from_regex(r"(p\.)?[GCKMZ](1|12|27|228)([DTXZ*]|fs|Nfs\*3)", fullmatch=True),
)
def test_the_shortcut_for_a_gene_and_its_change_agrees_with_the_grammar(gene, change):
    assert read_finding(f"{gene} {change}") == read_finding(f"{gene} {change}.")


def test_hot_spots_changes_of_dna_give_the_protein_changes_of_real_tumours(data):
    maf = pd.read_csv(data / "msk_impact/mutations.maf.gz", sep="\t", comment="#").query("Variant_Type == 'SNP'")
    seen = maf.value_counts(["Hugo_Symbol", "HGVSp_Short", "Reference_Allele", "Tumor_Seq_Allele2"])
    n_checked = 0
    for gene, change, ref, alt in seen[seen > 2].index:
        if not (codon := re.fullmatch(r"p\.[A-Z](\d+)[A-Z*]", change)):
            continue
        # The file has neither the place within the codon nor the strand.
        exchanges = f"{ref}>{alt}", f"{ref}>{alt}".translate(str.maketrans("ACGT", "TGCA"))
        lines = [f"{gene} c.{3 * int(codon[1]) - back}{bases}" for back in range(3) for bases in exchanges]
        if read := {finding.change for line in lines for finding in alterations(line)}:
            assert change[2:] in read
            n_checked += 1
    assert n_checked > 80


@pytest.mark.parametrize(
    ("change", "event"),
    [("2235del15", "in_frame"), ("2235delGGA", "in_frame"), ("2235dupGGA", "in_frame"), ("2235del4", "frameshift")],
)
def test_an_indel_with_one_position_is_as_long_as_its_stated_bases(change, event):
    assert [finding.event for finding in read_finding(f"EGFR c.{change}").findings] == [event]


def test_a_footnote_mark_means_clonal_haematopoiesis_only_in_its_genes():
    assert read_finding("DNMT3A R882H #") == ((), ("clonal haematopoiesis",), "")
    assert "possible CH" in read_finding("KRAS G12D #").fault
    assert read_finding("KRAS G12D, DNMT3A R882H #").fault


def test_a_gain_of_no_stated_size_is_not_called_small():
    assert read_finding("MYC gain").left_out == ("a gain that is not shown to be an amplification",)


def test_the_advice_for_a_positive_gene_offers_lines_that_are_understood():
    for line in ("ALK fusion", "ALK positive by IHC"):
        assert line in read_finding("ALK positive").fault
        assert not read_finding(line).fault
