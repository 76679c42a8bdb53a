"""The words of lab reports that are understood, each with its kind of token and its meaning.

Spaces, hyphens, underscores and slashes within a phrase are all alike, and the longest phrase wins.
"""

from cupdask.evidence.ledger import GERMLINE
from cupdask.readers.qualifiers import BENIGN, EQUIVOCAL, NOT_DETECTED, OF_BLOOD
from cupdask.readers.vocabulary import AMPLIFICATION, FUSION, LOSS, MUTATION, PROMOTER

# Why a part of a line is left out, beside the reasons that a table's columns can give too.
NO_RESULT = "a test without a result"
SCORE = "a score, not used yet"
STAIN = "a stain, not used yet"
EXPRESSION = "a gene's expression, not used yet"
METHYLATION = "methylation, not used yet"
VIRUS = "a virus, not used yet"
CHROMOSOME = "a change of a chromosome, not used yet"
SMALL_GAIN = "a gain that is not shown to be an amplification"
ONE_COPY_LOST = "a loss that leaves a copy"
HEADING = "a heading"
OUTSIDE_EXONS = "a change outside the coding sequence"

# Verdicts that leave nothing out, and wild type, which is `NOT_DETECTED` but is said only of genes.
FOUND, SOMATIC, WILD_TYPE = "found", "somatic", "wild type"
SEROLOGY = "serology"

_MEANINGS = {
    ("EVENT", AMPLIFICATION): "amplification, amplifications, amplified, amp, ampl, coamplification, co amplification, "
    "coamplified, co amplified, copy number gain, cn gain, high level gain, high gain, high copy gain, focal gain, "
    "high copy number gain, full gain",
    ("EVENT", "gain"): "gain, gains, gained, copy gain, polysomy, trisomy",
    ("EVENT", LOSS): "loss, losses, lost, monosomy",
    ("EVENT", "deletion"): "deletion, deletions, deleted, del, codeletion, co deletion, codeleted, co deleted, codel",
    ("EVENT", "deep deletion"): "homdel, deepdel, hom del, homodel, two copy loss, two copy deletion",
    ("EVENT", ONE_COPY_LOST): "loh, loss of heterozygosity, cnloh, cn loh, copy neutral loh, hetloss, het loss, het "
    "del, copy neutral loss of heterozygosity, allelic loss, allelic imbalance, loss of wild type allele, loss of the "
    "wild type allele, loss of one copy, loss of one allele, loss of second allele",
    ("EVENT", FUSION): "fusion, fusions, fused, rearrangement, rearrangements, rearranged, translocation, "
    "translocations, translocated, inversion, structural variant, structural variants, sv",
    ("EVENT", "fusion with"): "fusion with, fused with, fused to, rearrangement with, fusion partner, partner",
    ("EVENT", "intragenic"): "intragenic, kinase domain duplication, kdd, partial tandem duplication, ptd",
    ("EVENT", "vIII"): "viii, variant iii",
    ("EVENT", "duplication"): "duplication, dup",
    ("EVENT", PROMOTER): "promoter, promotor, 5'flank, 5' flank, upstream gene variant, upstream",
    ("EVENT", "splice_site"): "splice, splicing, skipping, skip, splice donor, splice acceptor",
    ("EVENT", "frameshift"): "frameshift, frame shift, fs, frame shift del, frame shift ins, frameshift deletion, "
    "frameshift insertion",
    ("EVENT", "nonsense"): "nonsense, truncation, truncating, truncated, stop, stopgain, stop gain, stop gained, stop "
    "codon, premature stop, premature stop codon",
    ("EVENT", "in_frame"): "inframe, in frame, nonframeshift, non frameshift, itd, internal tandem duplication",
    ("EVENT", "insertion"): "insertion, insertions, ins, indel, indels, delins",
    ("EVENT", "missense"): "missense, nonsynonymous, non synonymous, tkd",
    ("EVENT", "start_lost"): "start lost, start loss, startloss, translation start site",
    ("EVENT", "nonstop"): "nonstop, stop lost, stop loss, stoploss",
    ("EVENT", "silent"): "silent, synonymous",
    ("EVENT", MUTATION): "mutation, mutations, mutated, mutant, mut, snv, snvs, mnv, substitution, point mutation, "
    "single nucleotide variant",
    ("EVENT", "variant"): "variant, variants, lof, gof, loss of function, gain of function, switch of function, "
    "inactivation, inactivated, pathogenic, vus, vous",
    ("EVENT", "unstated"): "alteration, alterations, altered, finding, findings, abnormality, abnormalities, "
    "aberration, aberrations, change, changes, cnv, cnvs, cna, cnas, copy number variant, copy number variants, copy "
    "number variation, copy number alteration",
    ("EVENT", OUTSIDE_EXONS): "intronic, intron variant, splice region, utr, 3'utr, 5'utr, non coding, noncoding",
    ("EVENT", METHYLATION): "methylation, methylated, hypermethylation, hypermethylated, unmethylated, hypomethylation",
    ("EVENT", EXPRESSION): "overexpression, overexpressed, over expression, over expressed, underexpression, "
    "underexpressed, under expression, under expressed, upregulated, downregulated, v7, v7 splice, splice variant 7",
    ("DEGREE", "deep"): "homozygous, homozygously, biallelic, bi allelic, deep, complete, total, both copies, hom",
    ("DEGREE", "one copy"): "heterozygous, hemizygous, shallow, monoallelic, mono allelic, single copy, one copy, het, "
    "arm level, broad",
    ("DEGREE", "high"): "high, high level, h",
    ("DEGREE", "medium"): "medium",
    ("DEGREE", "low"): "low, low level, low copy, l, ultralow, ultra low",
    ("DEGREE", "other"): "strong, strongly, weak, weakly, moderate, diffuse, diffusely, patchy, block, stable, "
    "unstable, deficient, deficiency, proficient, elevated, increased, reduced, decreased, abnormal, aberrant, null, "
    "below, n a, na, risk, tested, test for, testing for, analysis for",
    ("DEGREE", "test"): "status, test, testing, analysis",
    ("DEGREE", "doubt"): "unknown, uncertain, unclear",
    ("VERDICT", FOUND): "detected, positive, pos, present, identified, found, seen, observed, confirmed, yes, +ve",
    ("VERDICT", SOMATIC): "somatic, not germline, not a germline, non germline",
    ("VERDICT", WILD_TYPE): "wild type, wildtype, wt, unmutated, nonmutated",
    ("VERDICT", NOT_DETECTED): "not detected, none detected, undetected, undetectable, not detectable, nd, negative, "
    "neg, absent, none, nil, not found, not identified, not present, not seen, not observed, none identified, none "
    "found, normal, intact, retained, preserved, unamplified, nonamplified, neutral, copy neutral, diploid, nmd, no "
    "longer detected, ruled out, excluded, below limit of detection, below the limit of detection, below lod, "
    "variantnotdetected, pertinent negative, pertinent negatives",
    ("VERDICT", NO_RESULT): "failed, fail, failure, indeterminate, inconclusive, qns, quantity not sufficient, "
    "insufficient, inadequate, invalid, not tested, not done, not performed, not assessed, not evaluable, not "
    "evaluated, unevaluable, not assessable, not determined, undetermined, cannot be determined, could not be "
    "determined, cannot be assessed, no call, nocall, no result, pending, low coverage, not interpretable, "
    "uninterpretable, not available, not reported, artefact, artifact",
    ("VERDICT", EQUIVOCAL): "equivocal, borderline, intermediate",
    ("VERDICT", BENIGN): "benign, polymorphism, non pathogenic, not pathogenic, nonpathogenic, risk allele, "
    "no clinical significance",
    ("VERDICT", GERMLINE): "germline, germ line, constitutional, inherited, hereditary, not somatic, possible "
    "germline, possibly germline, suspected germline, presumed germline, potential germline, probable germline",
    ("VERDICT", OF_BLOOD): "chip, ch, clonal haematopoiesis, clonal hematopoiesis, possible ch, possible chip, "
    "possible clonal haematopoiesis, possible clonal hematopoiesis, suspected ch, suspected chip",
    ("VERDICT", STAIN): "ihc, immunohistochemistry, immunohistochemical, immunostain, immunostaining, stain, stains, "
    "staining, expression, expressed, nuclear, membranous, cytoplasmic, protein loss, loss of protein, pattern, tps, "
    "cps, ic, tc, tumor proportion score, tumour proportion score, combined positive score, h score, allred, 22c3, "
    "sp142, sp263, 28 8, d5f3, ve1, 4b5, immunoreactive, immunoreactivity",
    ("VERDICT", EXPRESSION): "rna expression, mrna expression, gene expression, mrna, tpm",
    ("NO", "no"): "no, not, non, without, neither, no evidence of, no evidence for, absence of, lack of",
    ("NO", "heading"): "negative for, wild type for, wildtype for, wt for, not detected in, "
    "genes with no reportable alterations",
    ("JOINT", "and"): "and, as well as, plus",
    ("JOINT", "or"): "or, nor, and or",
    ("JOINT", "."): "but",
    ("LABEL", "fraction"): "vaf, af, maf, mutant allele fraction, mutant allele frequency, variant allele fraction, "
    "variant allele frequency, allele fraction, allele frequency, allelic fraction, allelic frequency, frequency, "
    "freq, cfdna, variant frequency",
    ("LABEL", "copies"): "copy number, cn, tcn, gcn, cnv copy number",
    ("LABEL", "fold"): "fold change, fc, ratio, copy ratio, copy number ratio, cep17 ratio, cep7 ratio, cep12 ratio",
    ("LABEL", "log2"): "log2, log2 ratio, log ratio, log2 fold change, log2fc, log2 copy ratio",
    ("LABEL", "ploidy"): "ploidy, tumor ploidy, tumour ploidy",
    ("LABEL", "class"): "class",
    ("LABEL", "other"): "depth, dp, read depth, coverage, score, index, percentile, quality, intron, pmid, type, "
    "types, genotype",
    ("UNIT", "copies"): "copies, copy, signals",
    ("UNIT", "fold"): "fold, x",
    ("UNIT", "reads"): "reads, read count, supporting reads",
    ("METHOD", "FISH"): "fish, ish, cish, sish, dish, in situ hybridization, in situ hybridisation, break apart",
    ("METHOD", "sequencing"): "ngs, pcr, rt pcr, qpcr, ddpcr, sanger, sequencing, next generation sequencing, seq, "
    "rnaseq, pyrosequencing, mlpa, archer, fusionplex, idylla, cobas, oncomine, tso500, msk impact, foundationone, "
    "tempus, caris, guardant, guardant360",
    ("TMB", ""): "tmb, btmb, ttmb, tml, blood tumor mutational burden, blood tmb, "
    "mutation burden, mutational burden, mutation load, mutational load, muts mb, "
    "mut mb, mutations mb, m mb, per mb, mb, muts per mb, mut per mb, mutations per mb, mutations per megabase, "
    "mutations megabase, mut megabase, muts megabase, per megabase, hypermutated, hypermutation, ultramutated",
    ("MSI", ""): "msi, mss, msih, ms, microsatellite, microsatellites, instability, msisensor, unstable sites, "
    "percent unstable msi sites, percent unstable sites, usable msi sites, total msi sites unstable",
    ("MSI", STAIN): "mmr, dmmr, pmmr, mmrd, mmrp, mmr d, mmr p, mismatch repair",
    ("VIRUS", "HPV"): "hpv, hrhpv, hr hpv, hpv hr, human papillomavirus, human papilloma virus, e6 e7, "
    + ", ".join(f"hpv{number}" for number in range(1, 100)),
    ("VIRUS", "EBV"): "ebv, eber, epstein barr, epstein barr virus",
    ("VIRUS", SEROLOGY): "serology, igg, igm, iga, vca, ebna, antibody, antibodies, seropositive, seronegative, serum, "
    "viral load",
    ("VIRUS", ""): "hbv, hcv, hhv8, hhv 8, mcpyv, merkel cell polyomavirus",
    ("SCORE", ""): "hrd, homologous recombination, gis, genomic instability, gloh, genomic loh, loh score, genome wide "
    "loh, genomic loss of heterozygosity, genomic loss of heterozygosity loh, genomic segments exhibited loh, "
    "loss of heterozygosity score, tumor fraction, tumour fraction, ctdna "
    "fraction, purity, tumor content, tumour content, cellularity, hrdsig, signature, mutational signature",
    ("ARM", ""): "whole genome doubling, whole genome duplication, wgd, aneuploidy",
    ("REMARK", ""): "of, in, with, for, by, on, at, the, a, an, is, was, are, were, has, shows, showed, to, via, per, "
    "gene, genes, site, region, domain, kinase, locus, allele, protein, transcript, transcripts, dna, rna, cdna, "
    "ctdna, plasma, tissue, tumor, tumour, cell, cells, nuclei, sample, specimen, result, results, assay, intergenic, "
    "exonuclease, not actionable, no known significance, panel, chromosomal, genomic, genetic, focal, partial, level, "
    "subclonal, clonal, likely, activating, inactivating, oncogenic, deleterious, driver, resistance, sensitizing, "
    "sensitising, hotspot, hot spot, known, novel, unclassified, significance, uncertain significance, unknown "
    "significance, unclear significance, uncertain clinical significance, unknown clinical significance, unknown "
    "partner, significant, clinical, clinically, relevant, reportable, actionable, any, involving, affecting, pass, "
    "estimated, average, mean, approx, approximately, about, low vaf, clone, origin, disruptive, conservative, "
    "exonic, grch37, grch38, hg19, hg38, strong clinical significance, potential clinical significance, biologically, "
    "potentially, sequence, proteins, disease",
    ("SHORT", "exon 19 deletion"): "del19, del 19, 19del, 19 del, 19 deletion, deletion 19, e19del, e19 del",
    ("SHORT", "exon 20 insertion"): "ins20, ins 20, 20ins, 20 ins, 20 insertion, e20ins, e20 ins",
    ("SHORT", "TERT promoter"): "tertp, ptert",
    ("GENE", "OTHER"): "other, others, all other, additional, remaining",
    ("GENE", "HER2"): "her 2, her2 neu, her 2 neu, c erbb2, cerbb2",
    ("GENE", "ER"): "estrogen receptor, oestrogen receptor",
    ("GENE", "PR"): "progesterone receptor",
    ("GENE", "AR"): "androgen receptor",
    ("GENE", "CK"): "cytokeratin, keratin, pan ck, panck, pancytokeratin, ck5 6, ck8 18, ae1 ae3, ck ae1 ae3, cam5.2",
    ("GENE", "NAPSIN"): "napsin a",
    ("GENE", "TRK"): "pan trk",
}
_HYPHENATED = "b-raf, k-ras, n-ras, h-ras, pd-l1, pd-l2, ttf-1, ki-67, ini-1, e-cadherin, beta-catenin, d2-40, n-myc"
PHRASES = {phrase: meaning for meaning, phrases in _MEANINGS.items() for phrase in phrases.split(", ")}
PHRASES |= {name.replace("-", " "): ("GENE", name.replace("-", "").upper()) for name in _HYPHENATED.split(", ")}
PHRASES |= {f"c {gene.lower()}": ("GENE", gene) for gene in ("KIT", "MET", "MYC")}

# Names of proteins, with their genes. The "loss" of one is a stain's result.
PROTEINS = {
    "P16": "CDKN2A",
    "P53": "TP53",
    "PDL1": "CD274",
    "PDL2": "PDCD1LG2",
    "TTF1": "NKX2-1",  # HGNC's TTF1 is another gene, which no lab report means
    "ER": "ESR1",
    "RB": "RB1",
    "INI1": "SMARCB1",
    "BRG1": "SMARCA4",
    "ECADHERIN": "CDH1",
    "BETACATENIN": "CTNNB1",
}
SECOND_PROTEIN = "P14ARF"  # of CDKN2A, in another reading frame
SPELLINGS = PROTEINS | {"P16INK4A": "CDKN2A", SECOND_PROTEIN: "CDKN2A", "NMYC": "MYCN", "H3.3": "H3F3A"}
# "Positive" alone is a stain's result for these, as it is for CK7, CD20 and their like.
STAINS = {
    *PROTEINS,
    *"""AFP AMACR AR ARGINASE BEREP4 CA125 CAIX CALCITONIN CALRETININ CDX2 CEA CHROMOGRANIN CK CLDN18 CLDN18.2 D240
    DESMIN DOG1 EMA FOLR1 GATA3 GCDFP15 GFAP GLYPICAN3 H3K27ME3 HEPPAR1 HER2 HMB45 INHIBIN INSM1 KI67 MAMMAGLOBIN MART1
    MELANA MIB1 NAPSIN NKX3-1 NKX3.1 OCT4 P40 P63 PAX2 PAX8 PGR PR PRAME PSA PSAP PSMA S100 SALL4 SATB2 SMA SOX10 SOX17
    SYNAPTOPHYSIN THYROGLOBULIN TRK TRPS1 UROPLAKIN VIMENTIN WT1""".split(),  # noqa: SIM905
}
# Each of these stands for several genes, so it can be negative but is no finding.
FAMILIES = {"BRCA", "FGFR", "H3", "HRR", "IDH", "NTRK", "OTHER", "RAF", "RAS", "SDH", "TRK"}
