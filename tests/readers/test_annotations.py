"""The gene, consequence and protein change that each annotator and each kind of table gives an allele."""

import pytest

from cupdask.errors import InputError
from cupdask.readers.hints import Hints
from cupdask.readers.mutations.formats import read_mutations
from cupdask.readers.vocabulary import CONSEQUENCES

VEP = '##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|Consequence|SYMBOL|BIOTYPE|ALLELE_NUM">'
G12D, G12, NOTHING = ("KRAS", "missense", "p.G12D"), ("KRAS", "silent", "p.G12="), ("", "unknown", "")
TSO500_COLUMNS = "Gene,Chromosome,Genomic Position,Reference Call,Alternative Call,P-Dot Notation,Consequence(s)"


def effects(path):
    (chunk,) = read_mutations(path)
    return effects_in(chunk)


def effects_in(chunk):
    rows = chunk.calls[["gene", "consequence", "protein_change"]].itertuples(index=False)
    return [(gene, CONSEQUENCES[code], change) for gene, code, change in rows]


def info_line(key, description=""):
    return f'##INFO=<ID={key},Number=.,Type=String,Description="{description}">'


@pytest.mark.parametrize(
    ("meta", "info", "expected"),
    [
        (
            [info_line("CSQ", "From VEP. Format: Allele|Consequence|SYMBOL|HGVSp")],
            "CSQ=A|synonymous_variant|KRAS|P:p.Gly12%3D,T|missense_variant|KRAS|P:p.Gly12Asp",
            [G12D, G12],
        ),
        (
            [info_line("ANN", "Functional annotations: 'Allele | Annotation | Gene_Name | HGVS.p' ")],
            "ANN=A|synonymous_variant|KRAS|p.Gly12=,T-A|stop_gained|KRAS|,T|missense_variant|KRAS|p.Gly12Asp",
            [G12D, G12],
        ),
        (
            [
                info_line(
                    "FUNCOTATION",
                    "Funcotation fields are: Gencode_43_hugoSymbol|Gencode_43_variantClassification|"
                    "Gencode_43_proteinChange",
                )
            ],
            "FUNCOTATION=[KRAS|INTRON|]#[KRAS|MISSENSE|p.G12D],[KRAS|FIVE_PRIME_UTR|]",
            [G12D, ("KRAS", "non_coding", "")],
        ),
        (
            [info_line("CSQT", "Format: GenotypeIndex|HGNC|TranscriptID|Consequence")],
            "CSQT=2|KRAS|t|synonymous_variant,1|KRAS|t|missense_variant",
            [("KRAS", "missense", ""), ("KRAS", "silent", "")],
        ),
        (
            [info_line("BCSQ")],
            "BCSQ=@5,synonymous|KRAS|t|protein_coding|-|12G|9C>A,*missense|KRAS|t|protein_coding|-|12G>12D|9C>T",
            [G12D, G12],
        ),
        (
            [info_line(f"{name}.refGene") for name in ("Func", "Gene", "ExonicFunc", "AAChange")],
            "Func.refGene=exonic;Gene.refGene=KRAS\\x3bOTHER;ExonicFunc.refGene=nonsynonymous_SNV;"
            "AAChange.refGene=KRAS:t:exon2:c.G35A:p.G12D,KRAS:u:exon2:c.G35A:p.G12D;ALLELE_END;"
            "Func.refGene=splicing;Gene.refGene=KRAS;ExonicFunc.refGene=.;AAChange.refGene=.;ALLELE_END",
            [G12D, ("KRAS", "splice_site", "")],
        ),
        (
            [info_line("FUNC")],
            "FUNC=[{'gene':'KRAS','location':'splicesite_3','origAlt':'A'},"
            "{'gene':'KRAS','function':'missense','protein':'p.Gly12Asp','location':'exonic','origAlt':'T'}]",
            [G12D, ("KRAS", "splice_site", "")],
        ),
    ],
    ids=["VEP", "SnpEff", "Funcotator", "Nirvana", "bcftools", "ANNOVAR", "Ion Reporter"],
)
def test_each_annotator_gives_each_allele_its_own_effect(write_vcf, meta, info, expected):
    assert effects(write_vcf(f"12 9 . C T,A . PASS {info}", columns="", meta=meta)) == expected


def test_paves_one_entry_is_read_and_never_shared_between_alleles(write_vcf):
    meta = [info_line("IMPACT", "Variant Impact [Gene, Transcript, CanonicalEffect, SpliceRegion, HgvsProteinImpact]")]
    entry = "IMPACT=KRAS,t,missense_variant,false,p.Gly12Asp"
    records = f"12 1 . C T . . {entry}", "12 2 . C T . . IMPACT=,,,false,", f"12 3 . C T,A . . {entry}"
    assert effects(write_vcf(*records, columns="", meta=meta)) == [G12D, NOTHING, NOTHING, NOTHING]


@pytest.mark.parametrize(
    ("alleles", "entries", "consequences"),
    [
        pytest.param("G T", "A|stop_gained|G,T|synonymous_variant|G", ["silent"], id="split"),
        pytest.param("G T", "A|stop_gained|G||1,T|synonymous_variant|G||2", ["silent"], id="split, numbered"),
        pytest.param("G T", "A|stop_gained|G||1", ["unknown"], id="split, only the other's"),
        pytest.param("CA C", "C|frameshift_variant|G,TA|stop_gained|G", ["frameshift"], id="split, untrimmed"),
        pytest.param("C CCCC,CCCCC", "CCC|inframe_insertion|G,CCCC|frameshift_variant|G", ["in_frame", "frameshift"]),
        pytest.param("C CCCC,CCCCC", "CCCC|frameshift_variant|G", ["unknown", "frameshift"]),
        pytest.param("GG G,*", "-|frameshift_variant|G", ["frameshift"], id="star"),
        pytest.param("CAAA C,CA", "-|frameshift_variant|G||2,-|inframe_deletion|G||1", ["in_frame", "frameshift"]),
        pytest.param("C CAGT", "GTA|inframe_insertion|G", ["in_frame"], id="moved along a repeat"),
    ],
)
def test_veps_entries_go_to_their_own_allele(write_vcf, alleles, entries, consequences):
    path = write_vcf(f"1 9 . {alleles} . PASS CSQ={entries}", columns="", meta=[VEP])
    assert [consequence for _, consequence, _ in effects(path)] == consequences


def test_a_protein_coding_gene_goes_before_a_graver_effect_on_another(write_vcf):
    entries = "T|splice_donor_variant|AS1|lncRNA,T|missense_variant|KRAS|protein_coding"
    assert effects(write_vcf(f"1 9 . C T . . CSQ={entries}", columns="", meta=[VEP])) == [("KRAS", "missense", "")]


def test_funcotators_new_start_codons_are_non_coding(write):
    rows = "".join(f"S,1,9,C,T,DE_NOVO_START_{frame}_FRAME\n" for frame in ("IN", "OUT"))
    assert effects(write(f"sample,chr,pos,ref,alt,Variant_Classification\n{rows}")) == [("", "non_coding", "")] * 2


def test_bases_go_before_a_dash_among_a_tumours_two_alleles(write):
    text = "sample,chr,pos,ref,Tumor_Seq_Allele1,Tumor_Seq_Allele2\nS,1,1,C,T,-\nS,1,2,C,C,-\nS,1,3,C,NA,-\n"
    assert next(read_mutations(write(text))).calls["alt"].tolist() == ["T", "", ""]


@pytest.mark.parametrize(
    ("text", "build", "effect"),
    [
        (
            "sample,chr,start,end,reference,alt,gene,effect,Amino_Acid_Change\n"
            "S1,12,9,9,C,T,KRAS,Missense_Mutation,p.G12D\n",
            None,
            G12D,
        ),
        (
            "Sample_ID,gene,chrom,start,end,ref,alt,Amino_Acid_Change,effect,filter\n"
            "S1,KRAS,chr12,9,9,C,T,p.G12D,missense_variant,PASS\nS1,KRAS,chr12,5,5,C,T,,,panel_of_normals\n",
            None,
            G12D,
        ),
        (
            "Project,Sample,ID,Genome,mut_type,chrom,pos_start,pos_end,ref,alt,Type\n"
            "X,S1,.,GRCh37,SNP,12,9,9,C,T,SOMATIC\nX,S1,.,GRCh37,SNP,12,5,5,C,T,GERMLINE\n",
            "GRCh37",
            NOTHING,
        ),
        (
            "Combined Variant Output\n\n[Analysis Details]\nPair ID,P\nDNA Sample ID,S1\n\n[Gene Amplifications]\n"
            + "MYC,2.5\n" * 40
            + f"\n[Small Variants],,\n{TSO500_COLUMNS}\n"
            "KRAS,chr12,9,C,T,NP_1:p.(Gly12Asp),missense_variant:splice_region_variant\n\n[Notes]\nMore,text\n",
            None,
            G12D,
        ),
    ],
    ids=["Xena", "Xena's GDC hub", "SigProfiler", "TSO 500"],
)
def test_other_programs_tables_give_their_mutations(write, text, build, effect):
    path = write(text.replace(",", "\t"))
    (chunk,) = read_mutations(path, hints=Hints(waived_filters=frozenset(["unfiltered"])))
    assert chunk.calls.iloc[:, :5].to_numpy().tolist() == [["S1", "12", 9, "C", "T"]]
    assert (chunk.build, effects_in(chunk)) == (build, [effect])


def test_tso500_without_variants_is_a_tumour_without_mutations_unless_it_had_no_dna(write):
    text = f"[Analysis Details]\nDNA Sample ID,S1\n\n[Small Variants]\n{TSO500_COLUMNS}\nNA,,\n".replace(",", "\t")
    (chunk,) = read_mutations(write(text))
    assert (chunk.samples, chunk.n_rows) == (("S1",), 0)
    with pytest.raises(InputError, match="no DNA sample"):
        list(read_mutations(write(text.replace("S1", "NA"))))
