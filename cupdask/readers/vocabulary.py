"""The fixed names of consequences and spectrum channels, whose positions are their stored codes, and the hot spots."""

CONSEQUENCES = (
    "unknown",
    "missense",
    "nonsense",
    "nonstop",
    "start_lost",
    "splice_site",
    "frameshift",
    "in_frame",
    "silent",
    "non_coding",
)

# The consequences from the gravest to the mildest, as Ensembl ranks them.
SEVERITY = (
    "splice_site",
    "nonsense",
    "frameshift",
    "nonstop",
    "start_lost",
    "in_frame",
    "missense",
    "silent",
    "non_coding",
    "unknown",
)

SUBSTITUTIONS = ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")

# Substitution-major, so that `channel // 16` indexes SUBSTITUTIONS.
SBS96: tuple[str, ...] = tuple(
    f"{before}[{change}]{after}" for change in SUBSTITUTIONS for before in "ACGT" for after in "ACGT"
)

# SigProfiler's names: length, event, base or kind (Repeat, Microhomology), and that kind's size.
ID83: tuple[str, ...] = (
    *(f"1:{event}:{base}:{size}" for event in ("Del", "Ins") for base in "CT" for size in range(6)),
    *(
        f"{length}:{event}:{kind}:{size}"
        for length, longest_homology in ((2, 1), (3, 2), (4, 3), (5, 5))
        for event, kind, sizes in (
            ("Del", "M", range(1, longest_homology + 1)),
            ("Del", "R", range(6)),
            ("Ins", "R", range(6)),
        )
        for size in sizes
    ),
)

# What a finding in a laboratory's report can be: a consequence, or one of these. A `MUTATION` is of no stated kind.
MUTATION, PROMOTER, AMPLIFICATION, LOSS, FUSION = "mutation", "promoter", "amplification", "loss", "fusion"
EVENTS = (*CONSEQUENCES[1:-1], MUTATION, PROMOTER, AMPLIFICATION, LOSS, FUSION)

# A marker is stored as a finding with this event. Its name is in place of the gene, and its value of the change.
MARKER = "marker"
TMB, MSI, HPV, EBV = "TMB", "MSI", "HPV", "EBV"
HIGH, LOW, STABLE, POSITIVE, NEGATIVE = "high", "low", "stable", "positive", "negative"

# These are nearly always a fusion's 3' gene, which is named last.
FUSED_LAST = """ABL1 ALK ATF1 BICC1 BRAF DDIT3 ERG ETV1 ETV4 FLI1 MAML2 NFIB NRG1 NTRK1 NTRK2 NTRK3 NUTM1 PRKACA RAF1
    RARA RET ROS1 SSX1 SSX2 STAT6 TACC3 TFE3 WT1""".split()  # noqa: SIM905

_OF_ONCOGENES = """
    ABL1 T315; AKT1 E17; ALK G1202 F1174 F1245 R1275; AR L702 W742 H875 T878; BRAF G464 G466 G469 N581 D594 G596 L597
    V600 K601 V640; BTK C481; CTNNB1 D32 S33 G34 S37 T41 S45; EGFR R108 A289 G598 E709 G719 E746 L747 S768 T790 L792
    C797 L858 L861; ERBB2 S310 R678 L755 D769 Y772 G776 V777 V842; ERBB3 V104; ESR1 E380 L536 Y537 D538; EZH2 Y641 Y646;
    FGFR1 N546 K656; FGFR2 S252 N549 K659; FGFR3 R248 S249 G370 Y373 K650; FLT3 D835 I836; FOXL2 C134; GNA11 R183 Q209;
    GNAQ R183 Q209; GNAS R201 Q227 R844; GNB1 K57; GTF2I L424; H3-3A K28 G35; H3F3A K28 G35; HRAS G12 G13 A59 Q61 K117
    A146; IDH1 R132; IDH2 R140 R172; JAK2 V617; KIT W557 V559 V560 L576 K642 V654 T670 D816 D820 N822; KRAS G12 G13 A59
    Q61 K117 A146; MAP2K1 Q56 K57 C121 P124; MED12 G44; MPL W515; MYD88 L252 L265 L273; NFE2L2 D29 R34 E79; NRAS G12 G13
    A59 Q61 K117 A146; PDGFRA V561 D842; PIK3CA R88 N345 C420 E542 E545 Q546 E726 M1043 H1047 G1049; PPP2R1A P179 R183;
    RAC1 P29; RET C634 G810 M918; SF3B1 R625 H662 K666 K700; SPOP F102 W131 F133; SRSF2 P95; U2AF1 S34 Q157
"""
# Genes in which a change that cuts the protein short is a driver too, and POLE.
_OF_OTHER_GENES = """
    APC R876 E1309 R1450 T1556; ASXL1 E635 G642 G643 G644 G645 G646 R693; CALR L367 K385; CBL Y371 R420; CDKN2A R58 R80
    H83; DNMT3A R326 R635 R729 Y735 R736 R771 R882 P904; FBXW7 R465 R479 R505; NPM1 W288; POLE P286 V411; PTEN R130 R173
    R233; SMAD4 R361; TP53 V157 R158 R175 C176 H179 H193 R196 R213 Y220 M237 G245 R248 R249 R273 R282 R306 R342
"""


def _by_gene(text: str) -> dict[str, frozenset[str]]:
    return {gene: frozenset(residues) for gene, *residues in map(str.split, text.split(";"))}


ONCOGENE_HOT_SPOTS = _by_gene(_OF_ONCOGENES)
HOT_SPOTS = ONCOGENE_HOT_SPOTS | _by_gene(_OF_OTHER_GENES)

GENES_OF_BLOOD = ("DNMT3A", "TET2", "ASXL1", "PPM1D", "JAK2", "SRSF2", "GNB1", "CBL", "MPL", "CALR", "SH2B3", "ZRSR2")
"""Genes that ageing blood cells commonly have mutated, and carcinomas seldom as drivers."""
