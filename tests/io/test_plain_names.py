import os
import random
import sys
from collections import defaultdict

import numpy as np
import pytest
import tifffile
from matplotlib.figure import Figure
from matplotlib.image import imsave

from napari_plast.errors import PlastError
from napari_plast.io.images.masks import write_mask, write_rois
from napari_plast.io.screen.diagnosis.advice import AdviceError
from napari_plast.io.screen.names.file_patterns import NamePart, make_pattern
from napari_plast.io.screen.preview import preview_screen
from napari_plast.report.style import save_figure
from napari_plast.settings import InputSettings, ReadSettings

BOTH = "SEC7|VPH1"


def samples(screen):
    return "|".join(sorted({field.sample.name for field in screen.fields}))


def crossed(*conditions):
    return "|".join(sorted(f"{p} [{c}]" for p in BOTH.split("|") for c in conditions))


@pytest.mark.parametrize(
    ("form", "expected", "fields"),
    [
        ("2025010{6|7}_{SEC7|VPH1}_{GFP|DIC}", BOTH, 4),
        ("06.01.2025 KL {SEC7|VPH1} {GFP|DIC}", BOTH, 2),
        ("{KL_SEC7|MN_VPH1}_{GFP|DIC}", BOTH, 2),
        ("MAX_{SEC7|VPH1}_{GFP|DIC}", BOTH, 2),
        ("{SEC7|VPH1}/rep{1|2}/img_00{1|2}_{GFP|DIC}", BOTH, 8),
        ("{SEC7|VPH1}/Pos{0|1}/{GFP|DIC}", BOTH, 4),
        ("{SEC7|VPH1}/Series00{1|2}_{GFP|DIC}", BOTH, 4),
        ("{SEC7|VPH1}-GFP_{w2GFP|w1DIC}_00{1|2}", BOTH, 4),
        ("{SEC7|VPH1}_{GFP_200ms|DIC_10ms}", BOTH, 2),
        ("{SEC7|VPH1}_{GFP_488|DIC_640}", BOTH, 2),
        ("{SEC7|VPH1}_z0{1|2}_{GFP|DIC}", BOTH, 2),
        ("{SEC7|VPH1}{GFP|DIC}", BOTH, 2),
        ("{SEC7|VPH1}_{+|-|}rapa_{GFP|DIC}", crossed("+rapa", "-rapa", "rapa"), 6),
        ("{SEC7|VPH1}_0.{1|2}_{GFP|DIC}", crossed("0.1", "0.2"), 4),
        ("{SEC7|VPH1}_pH {5|6}_{GFP|DIC}", crossed("pH 5", "pH 6"), 4),
        ("{SEC7|VPH1}_{GFP|DIC}00{1|2}", BOTH, 4),
        ("{SEC7|VPH1}.{1|2}.{GFP|DIC}", BOTH, 4),
        ("{SEC7|VPH1}_{100|400}nM_{GFP|DIC}", crossed("100nM", "400nM"), 4),
        ("{SEC7|VPH1}_{GFP|DIC}{| copy| - Copy}", BOTH, 2),
        ("{GFP|DIC}/{SEC7|VPH1}-GFP", BOTH, 2),
        ("{WT|mut}_{SEC7|VPH1}-GFP_{GFP|DIC}", crossed("WT", "mut"), 4),
        ("{WT|mut}_{SEC7|VPH1}-GFP{|_DIC}", crossed("WT", "mut"), 4),
        ("{dry|soaked}/{SEC7|VPH1}_{GFP|DIC}", crossed("dry", "soaked"), 4),
        ("{SEC7|VPH1}/{dry|soaked}/{1|2}_{GFP|DIC}", crossed("dry", "soaked"), 8),
        ("{SEC7|VPH1}_{0|60}min_{GFP|DIC}", crossed("0min", "60min"), 4),
        ("{SEC7|VPH1}_{25|37}_{GFP|DIC}", crossed("25", "37"), 4),
        ("{SEC7|VPH1}_c{1|2}_{GFP|DIC}", crossed("c1", "c2"), 4),
        ("{SEC7_yKL12|VPH1_yKL13}_{dry|wet}_{GFP|DIC}", crossed("dry", "wet"), 4),
        ("2025-01-06-KL-{SEC7|VPH1}-{dry|wet}-{1|2}-{GFP|DIC}", crossed("dry", "wet"), 8),
        ("dry_vs_wet/{SEC7|VPH1}_{dry|wet}_{GFP|DIC}", crossed("dry", "wet"), 4),
        ("{dry|wet}/{SEC7|VPH1}_ver00_{GFP|DIC}", crossed("dry", "wet"), 4),
        ("SEC7{|_dry}_{GFP|DIC}", "SEC7|SEC7 [dry]", 2),
        ("strain_{1|2}_{1|2}_{GFP|DIC}", "strain_1|strain_2", 4),
        ("{4741|4742}_{1|2}_{GFP|DIC}", "4741|4742", 4),
        ("yeast/{POS5|IMG1|REP2}_{GFP|DIC}", "IMG1|POS5|REP2", 3),
        ("{HLA-A|HLA-B}_{1|2}_{GFP|DIC}", "HLA-A|HLA-B", 4),
        ("img_00{1|2}_{GFP|DIC}", "experiment", 2),
        ("{SEC7|VPH1}_{0|1|2}_{1|2}_{GFP|DIC}", crossed("0", "1", "2"), 12),
        ("{SEC7|VPH1}_{1|2|4}_{GFP|DIC}", crossed("1", "2", "4"), 6),
        ("{SEC7|VPH1}_{30|32|34}_{GFP|DIC}", crossed("30", "32", "34"), 6),
        ("{SEC7|VPH1}_{1|2}_{1|2}_{GFP|DIC}", BOTH, 8),
        ("{SEC7_1|SEC7_2|SEC7_5|VPH1_2|VPH1_4}_{GFP|DIC}", BOTH, 5),
        ("{SEC7|VPH1}_{p413|p416}_{1|2}_{GFP|DIC}", crossed("p413", "p416"), 8),
        ("{cdc48-2|cdc48-3}/{SEC7|VPH1}_{GFP|DIC}", crossed("cdc48-2", "cdc48-3"), 4),
        ("{SEC7|VPH1}_dox{+|-}_1_{GFP|DIC}", crossed("dox+", "dox-"), 4),
        ("{SEC7|VPH1}{|+dox}_{GFP|DIC}", "SEC7|SEC7 [+dox]|VPH1|VPH1 [+dox]", 4),
        ("{SEC7|VPH1}_{1|2|10}_{GFP|DIC}", BOTH, 6),
        ("{SEC7_2|SEC7_4|VPH1_7|VPH1_9}_{GFP|DIC}", BOTH, 4),
        ("{SEC7|VPH1}_{0.|}2%glc_00{1|2}_{GFP|DIC}", crossed("0.2%glc", "2%glc"), 8),
        ("{0.4|1}MNaCl/{SEC7|VPH1}_{GFP|DIC}", crossed("0.4MNaCl", "1MNaCl"), 4),
        ("SEC7_{0_|}5uM_{GFP|DIC}", "SEC7 [0_5uM]|SEC7 [5uM]", 2),
        ("{SEC7_1|sec7_2}_{GFP|DIC}", "SEC7", 2),
        ("SEC7_{0|1}_5uM_{GFP|DIC}", "SEC7 [0_5uM]|SEC7 [1_5uM]", 2),
        ("{1|2}_{ctrl|rapa}_{GFP|DIC}", "1 [ctrl]|1 [rapa]|2 [ctrl]|2 [rapa]", 4),
        ("{SEC7|VPH1}_{0|1|5}_{GFP|DIC}", crossed("0", "1", "5"), 6),
        ("{SEC7|VPH1}_{02|04|08}_{GFP|DIC}", crossed("02", "04", "08"), 6),
        ("{SEC7|VPH1}_{30|31}_{GFP|DIC}", crossed("30", "31"), 4),
        ("{SEC7|VPH1}_{1|2} minutes_{GFP|DIC}", crossed("1 minutes", "2 minutes"), 4),
        ("{SEC7|VPH1}_hours_{1|2}_{GFP|DIC}", crossed("hours_1", "hours_2"), 4),
        ("{ctrl|hu}/{1|2}/img_00{1|2}_{GFP|DIC}", "1 [ctrl]|1 [hu]|2 [ctrl]|2 [hu]", 8),
        ("0{1|2}_{ctrl|hu}_00{1|2}_{GFP|DIC}", "01 [ctrl]|01 [hu]|02 [ctrl]|02 [hu]", 8),
        ("S{1|2}_{ctrl|hu}_{GFP|DIC}", "S1 [ctrl]|S1 [hu]|S2 [ctrl]|S2 [hu]", 4),
        ("{ctrl|hu}_{1|2}/Pos{0|1}/{GFP|DIC}", "ctrl|hu", 8),
        ("#{12|13}_{1|2}_{GFP|DIC}", "12|13", 4),
        ("{SEC7|VPH1}_rapa{|001|002}_{GFP|DIC}", BOTH, 6),
        ("{MCF7|HeLa}_FOXO1_{GFP|DIC}", "FOXO1 [HeLa]|FOXO1 [MCF7]", 2),
        ("{SEC7|VPH1}/{1|2|4}_{GFP|DIC}", BOTH, 6),
        ("{Oct 4|Sept 9}_{1|2}_{GFP|DIC}", "Oct 4|Sept 9", 4),
        ("yKL_01{1|2}_{1|2}_{GFP|DIC}", "yKL_011|yKL_012", 4),
        ("unc-5{4|5}/{GFP|DIC}", "unc-54|unc-55", 2),
        ("HeLa_{p53|p21}_{1|2}_{GFP|DIC}", "p21|p53", 4),
        ("{GFP-Sec7|Sec7-GFP}_{GFP|DIC}", "Sec7 [GFP-Sec7]|Sec7 [GFP]", 2),
        ("GFP-Sec7_{ATG1|ATG5}_{GFP|DIC}", "Sec7 [ATG1]|Sec7 [ATG5]", 2),
        ("{6 January 2025|Feb-12-2025|25_03_19|3.4.25|12Mar}/{SEC7|VPH1}_{GFP|DIC}", BOTH, 10),
        ("{SEC7|VPH1}({GFP|DIC})", BOTH, 2),
        ("{SEC7|VPH1}_{GFP|DIC|c1-2|c1+2}", BOTH, 2),
        (
            "plate{1|2}/{C01|AF48}_f{1|2}_{GFP|DIC}",
            "plate1_AF48|plate1_C01|plate2_AF48|plate2_C01",
            8,
        ),
        ("2025010{6|7}/A01_{GFP|DIC}", "20250106_A01|20250107_A01", 2),
        ("{SEC7|VPH1}_{2_5|5|10}uM_{GFP|DIC}", crossed("2_5uM", "5uM", "10uM"), 6),
        ("{SEC7|VPH1}_{1|2}_5h_rep{1|2}_{GFP|DIC}", crossed("1_5h", "2_5h"), 8),
        ("{SEC7|VPH1}_{1|2}_{5|10}min_{GFP|DIC}", crossed("5min", "10min"), 8),
        ("{SEC7|VPH1}_{1|2}_5min_{GFP|DIC}", BOTH, 4),
        ("{SEC7|VPH1}_{mut_1|mut_2|WT}_{1|2}_{GFP|DIC}", crossed("mut_1", "mut_2", "WT"), 12),
        ("{SEC7|VPH1}_{mut|WT}_{1|2}_{1|2}_{GFP|DIC}", crossed("mut", "WT"), 16),
        ("C1QB2_{control|soaked}_{GFP|DIC}", "C1QB2 [control]|C1QB2 [soaked]", 2),
        ("{SEC7|VPH1}_p41{5|6}_{GFP|DIC}", crossed("p415", "p416"), 4),
    ],
)
def test_names_that_need_no_option(scope, form, expected, fields):
    screen = scope.save(f"{form}.tif").find()
    assert (samples(screen), len(screen.fields), screen.incomplete) == (expected, fields, ())
    for field in screen.fields:
        signal, cell = scope.origins(field)
        assert "DIC" in cell
        assert "DIC" not in signal
    assert any(note.startswith("Read ") and "→ protein" in note for note in screen.notes)


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("C{1|2}-{SEC7|VPH1}-GFP", ["C1", "C2"]),
        ("{SEC7|VPH1}-GFP_c{1|2}", ["c1", "c2"]),
        ("{SEC7|VPH1}xy01c{1|2}", ["c1", "c2"]),
        ("{SEC7|VPH1}XY1C{1|2}", ["C1", "C2"]),
        ("{SEC7|VPH1}_s1z{1|2}c{1|2}m{1|2}_ORG", ["c1", "c2"]),
        ("{SEC7|VPH1}_h0b0c{0|1}x0-1388y0-1040", ["c0", "c1"]),
        ("{SEC7|VPH1}_C00{1|2}Z00{1|2}", ["C001", "C002"]),
        ("{SEC7|VPH1}.nd2 - C={0|1}", ["C=0", "C=1"]),
        ("{SEC7|VPH1}_{405|488}", ["488"]),
        ("{SEC7|VPH1}_{405|488} nm", ["488 nm"]),
        ("{SEC7|VPH1}-GFP_{Left|DIC}", ["Left"]),
        ("{SEC7|VPH1}_{mCherry|DIC}", ["mCherry"]),
    ],
)
def test_an_unknown_signal_stops_with_advice_that_works(scope, form, words):
    advice = scope.save(f"{form}.tif").advise()
    for options, word in zip(advice, words, strict=True):
        screen = scope.find(options)
        assert samples(screen) == BOTH
        assert all(word in scope.origins(field)[0] for field in screen.fields)


def test_a_word_that_could_be_a_channel_or_a_condition_is_asked_about(scope):
    pattern, left, right = scope.save("{SEC7|VPH1}-GFP_{Left|Right}.tif").advise()
    assert samples(scope.find(pattern)) == crossed("Left", "Right")
    assert scope.origins(scope.find(left).fields[0]) == ["SEC7-GFP_Left.tif"]
    assert scope.origins(scope.find(right).fields[1]) == ["VPH1-GFP_Right.tif"]


@pytest.mark.parametrize("words", [("GFP", "mNG"), ("cytosolic", "nuclear")])
def test_a_channels_word_may_be_a_condition(scope, words):
    *_, pattern = scope.save(f"{{SEC7|VPH1}}-{{{'|'.join(words)}}}_1.tif").advise()
    assert samples(scope.find(pattern)) == crossed(*words)


def test_a_number_after_the_fields_own_may_be_a_channel(scope):
    pattern, _, second = scope.save("{SEC7|VPH1}_Pos{1|2}_{1|2}.tif").advise()
    assert len(scope.find(pattern).fields) == 8
    screen = scope.find(second)
    assert [scope.origins(field)[0][-7:] for field in screen.fields] == ["1_2.tif", "2_2.tif"] * 2


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(["SEC7-GFP_DIC", "SEC7-GFP"], [2, 1]), (["SEC7_z-1.5", "SEC7_z1"], [1])],
)
def test_slices_that_are_labelled_as_channels_are_channels(scope, labels, expected):
    planes = np.ones((2, 8, 8), np.uint8).cumsum(axis=0, dtype=np.uint8)
    about = {"axes": "ZYX", "Labels": labels}
    tifffile.imwrite(scope.folder / "SEC7.tif", planes, imagej=True, metadata=about)
    assert scope.numbers(scope.find("--z 1").fields[0]) == expected


@pytest.mark.parametrize(
    ("form", "replicates"),
    [
        ("biorep{1|2}_techrep{1|2}_1", "1122"),
        ("bio_rep1_technical rep {A|B}_{1|2}", "1111"),
        ("trial{1|2}/rep{1|2}", "1122"),
        ("rep{1|2}_biorep1", "11"),
        ("trial1/rep{1|2}", "12"),
        ("rep{1|2}{|001}", "1122"),
    ],
)
def test_technical_replicates_are_fields(scope, form, replicates):
    screen = scope.save(f"SEC7_{form}.tif").find()
    assert (samples(screen), "".join(f.replicate for f in screen.fields)) == ("SEC7", replicates)


@pytest.mark.parametrize(
    ("form", "replicates"),
    [
        ("2024-03-{12|19}/SEC7_rep{1|2}", ["2024-03-12", "2024-03-19"]),
        ("{2024-03-12/SEC7_rep1|2024-03-13/SEC7_rep1|2024-03-19/SEC7_rep2}", ["1", "2"]),
        ("{2024-03-12/dry|2024-03-19/wet}/SEC7_rep{1|2}", ["1", "2"]),
    ],
)
def test_days_are_the_replicates_only_where_each_has_its_own_numbers(scope, form, replicates):
    fields = scope.save(f"{form}.tif").find().fields
    assert sorted({field.replicate for field in fields}) == replicates


@pytest.mark.parametrize("options", ["", "--pattern {protein}-GFP_{condition}_*.tif"])
def test_a_wild_type_and_its_mutant_are_never_pooled(scope, options):
    with pytest.raises(PlastError, match="atg1 would be taken for ATG1"):
        scope.save("Atg8-GFP_{ATG1_1|atg1_2}.tif").find(options)


def test_a_signal_that_no_file_shows_settles_nothing(scope):
    assert scope.save("{SEC7|VPH1}_{Left|Right}.tif").advise("--channel signal=Up")


def test_an_image_goes_before_its_copy_in_a_plainer_format(scope):
    screen = scope.save("SEC7_{GFP|DIC}.{tif|jpg}").find()
    assert scope.origins(screen.fields[0]) == ["SEC7_GFP.tif", "SEC7_DIC.tif"]
    assert [skipped.name for skipped in screen.ignored] == ["SEC7_DIC.jpg", "SEC7_GFP.jpg"]


def test_a_numbered_file_is_a_copy_only_if_its_content_is_the_same(scope):
    scope.save("{SEC7|SEC7 (2)|VPH1}.tif")
    scope.write("VPH1 (2).tif", (scope.folder / "VPH1.tif").read_bytes())
    screen = scope.find()
    assert [field.protein for field in screen.fields] == ["SEC7", "SEC7", "VPH1"]
    assert [skipped.name for skipped in screen.ignored] == ["VPH1 (2).tif"]


def test_a_plot_among_the_images_is_no_strain(scope):
    save_figure(Figure((1, 1)), scope.save("SEC7.tif").folder / "changes.png")
    imsave(scope.folder / "VPH1.png", np.eye(4), cmap="gray")
    screen = scope.find()
    assert (samples(screen), [one.name for one in screen.ignored]) == (BOTH, ["changes.png"])


def test_times_are_frames_or_are_chosen_or_become_conditions(scope):
    movies = scope.save("{SEC7|VPH1}_t00{1|2}_{GFP|DIC}.tif", "ACT1_t001_GFP.tif").find()
    assert [field.frame for field in movies.fields] == [0, 1, 0, 1]
    (offer,) = (note for note in movies.notes if "is a condition" in note)
    pattern = offer.partition("add: ")[2].strip("`")
    screen = scope.find("--time 2")
    assert scope.origins(screen.fields[0]) == ["SEC7_t002_GFP.tif", "SEC7_t002_DIC.tif"]
    assert [skipped.name for skipped in screen.incomplete] == ["ACT1"]
    assert samples(scope.find(pattern)) == crossed("t001", "t002")


def test_the_summary_shows_that_a_bare_count_was_read_as_the_field(scope):
    note = scope.save("SEC7_{1|2|3}_GFP.tif").find().notes[-1]
    assert note == "Read SEC7_1_GFP.tif → protein SEC7, field 1, channel GFP."


def test_sites_are_never_paired_across_numbers(scope):
    screen = scope.save("SEC7_1_GFP.tif", "SEC7_2_DIC.tif").find()
    assert [scope.origins(field) for field in screen.fields] == [["SEC7_1_GFP.tif"]]


def test_a_projection_gives_way_to_its_stack(scope):
    screen = scope.save("MAX_{SEC7|VPH1}_GFP.tif", "SEC7_GFP.tif", "{SEC7|VPH1}_DIC.tif").find()
    assert [scope.origins(f)[0] for f in screen.fields] == ["MAX_VPH1_GFP.tif", "SEC7_GFP.tif"]
    assert [skipped.name for skipped in screen.ignored] == ["MAX_SEC7_GFP.tif"]


def test_a_pattern_has_conditions_and_keeps_other_folders_apart(scope):
    scope.save("{mon|tue}/SEC7+{a|b}+GFP.tif")
    screen = scope.find("--pattern '{protein}+{condition}+{channel}.tif'")
    assert samples(screen) == "SEC7 [mon a]|SEC7 [mon b]|SEC7 [tue a]|SEC7 [tue b]"
    assert samples(scope.find("--pattern '*/{protein}+*+{channel}.tif'")) == "SEC7"


def test_roles_can_be_switched_off(scope):
    scope.save("SEC7_none_{GFP|DIC|DAPI|mask}.tif")
    off = "--channel cell=none --channel nucleus=none --channel mask=none"
    assert [list(field.sources) for field in scope.find(off).fields] == [["signal"]]


def test_an_untagged_strain_is_run_beside_tagged_ones(scope):
    assert samples(scope.save("{SEC7-GFP|untagged}_{1|2}.tif").find()) == "SEC7|untagged"


def test_typed_names_replace_those_read(scope):
    screen = scope.save("{a|b|c}_GFP.tif").find(renamed={"a": ("SEC7", "dry"), "b": ("sec7", "")})
    assert [field.sample.name for field in screen.fields] == ["SEC7 [dry]", "SEC7", "c"]


def test_a_preview_shows_parts_and_channels_where_a_run_would_stop(scope):
    scope.save("20250106_{SEC7|VPH1}_{dry|wet}_00{1|2}_c{1|2}.tif")
    preview = preview_screen(scope.folder, InputSettings(), ReadSettings())
    assert preview.screen is None
    assert [choice.channels for choice in preview.stop.advice] == [
        {"signal": f"c{n}"} for n in "12"
    ]
    assert [(c.word, c.role, c.source.path.stem[-2:]) for c in preview.channels] == [
        ("c1", None, "c1"),
        ("c2", None, "c2"),
    ]
    assert "".join(part.text for part in preview.example) == "20250106_SEC7_dry_001_c1.tif"
    meanings = [part.meaning for part in preview.example if part.meaning]
    assert meanings == ["ignore", "protein", "condition", "field", "channel"]
    edited = [NamePart(t, "replicate" if m == "condition" else m) for t, m in preview.example]
    screen = scope.find("--channel signal=c2", pattern=make_pattern(edited))
    assert (samples(screen), {f.replicate for f in screen.fields}) == (BOTH, {"dry", "wet"})


def test_a_pattern_from_a_condition_of_two_words_keeps_them_together(scope):
    scope.save("{WT|9ArrD|9ArrD Aly2} Git1GFPA_00{1|2}.tif")
    example = preview_screen(scope.folder, InputSettings(), ReadSettings()).example
    screen = scope.find(pattern=make_pattern(example))
    assert {field.sample for field in screen.fields} == {
        ("Git1", strain) for strain in ("WT", "9ArrD", "9ArrD Aly2")
    }


def test_the_example_of_a_preview_agrees_with_its_sample(scope):
    scope.save("{WT|9ArrD|9ArrD Aly2|9ArrD Rod1} Git1GFPA_00{1|2}.tif")
    preview = preview_screen(scope.folder, InputSettings(), ReadSettings())
    assert [tuple(part) for part in preview.example if part.meaning] == [
        ("9ArrD", "condition"),
        ("Aly2", "condition"),
        ("Git1", "protein"),
        ("001", "field"),
    ]


def test_of_two_masks_the_advice_chooses_one(scope):
    scope.save("SEC7_{GFP|mask|labels}.tif")
    screen = scope.find()
    assert screen.fields[0].mask is None
    for skipped in screen.ignored:
        (field,) = scope.find(skipped.reason.partition(", add ")[2]).fields
        assert field.mask.path.name == skipped.name
    assert len(screen.ignored) == 2


def test_our_own_masks_are_input_only_if_asked_for(scope):
    labels = np.pad([[1, 1]], ((1, 2), (1, 1)))
    scope.save("{SEC7|VPH1}.tif")
    (scope.folder / "masks").mkdir()
    write_mask(labels, scope.folder / "masks/SEC7.tif")
    write_rois(labels, scope.folder / "masks/VPH1.zip")
    write_mask(labels, scope.folder / "result.tif")
    screen = scope.find()
    assert [(field.id, field.mask) for field in screen.fields] == [("SEC7", None), ("VPH1", None)]
    assert ["exported" in skipped.reason for skipped in screen.ignored] == [True] * 3
    assert all(field.mask for field in scope.find("--channel mask=masks").fields)


@pytest.mark.parametrize("word", ["labeled", "model_labels"])
def test_another_tools_mask_is_listed_with_the_way_to_use_it(scope, word):
    screen = scope.save("SEC7_{GFP|DIC}_02.tif", f"SEC7_02_{word}.tif").find()
    (skipped,) = screen.ignored
    assert screen.fields[0].mask is None
    (field,) = scope.find(skipped.reason.partition("add ")[2]).fields
    assert field.mask.path.name == skipped.name


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8(scope):
    scope.save(*(os.fsdecode(name + b"_GFP.tif") for name in (b"prot\xe9ine", b"prot\xe8ine")))
    screen = scope.find()
    assert [scope.numbers(field) for field in screen.fields] == [[2], [1]]
    assert samples(screen).encode() == rb"prot\xe8ine|prot\xe9ine"


PROTEINS = [
    ["SEC7", "VPH1", "POS5", "NUP192", "YCL057C-A", "YAL001C", "DUR1,2"],
    ["Sec7", "Vph1", "Cdc14", "Rpl25"],
    ["actin", "tubulin", "septin", "lamin"],
    ["yKL12", "yKL13", "yKL104"],
    ["strain1", "strain2", "strain 3"],
    ["4741", "4742", "5010"],
]
CONDITIONS = [
    ["untreated", "rapamycin"],
    ["0min", "30min", "60min"],
    ["WT", "ste12Δ", "mut"],
    ["dry", "soaked", "frozen"],
    ["0.5uM", "5uM"],
    ["0", "30", "60"],
    ["23", "30", "34"],
    ["p413", "p416"],
    ["ctrl", "Q7"],
    ["day1", "day2"],
    ["A", "B"],
]
CHANNELS = [
    ["GFP", "DIC", "DAPI"],
    ["gfp", "bf"],
    ["w2GFP", "w1DIC"],
    ["FITC", "Phase"],
    ["488", "405"],
    ["c2", "c1"],
    ["ch01", "ch00"],
    ["Left", "Right"],
    ["GFP", "mCherry"],
    ["GFP"],
]
COUNTERS = [["1", "2"], ["001", "002"], ["Pos0", "Pos1"], ["img_01", "img_02"], ["rep1", "rep2"]]
DATES = [["20250106", "20250107"], ["2025-01-06"], ["250106"], ["06Jan2025", "07Jan2025"]]


def draw_names(draw):
    """Give names of random parts, each with its true sample and whether it is the signal."""
    slots = {"protein": draw.sample(draw.choice(PROTEINS), 2), "channel": draw.choice(CHANNELS)}
    optional = {"condition": CONDITIONS, "counter": COUNTERS, "date": DATES, "max": [["MAX"]]}
    optional["initials"] = [["KL"], ["PC"], ["JMS"]]
    slots |= {slot: draw.choice(kinds) for slot, kinds in optional.items() if draw.random() < 0.5}
    order = draw.sample(list(slots), len(slots))
    folders = [s for s in order if s not in ("channel", "max") and draw.random() < 0.25]
    gap, tag = draw.choice("__- "), draw.choice(["", "", "-GFP"])
    names = [{}]
    for slot, values in slots.items():
        names = [name | {slot: value} for name in names for value in values]
    # A few files are missing.
    lost = draw.sample(names, len(names) // 8)
    for name in (name for name in names if name not in lost):
        texts = name | {"protein": name["protein"] + tag}
        stem = gap.join(texts[slot] for slot in order if slot not in folders)
        path = "/".join([*(texts[slot] for slot in folders), f"{stem}.tif"])
        sample = (name["protein"], name.get("condition"))
        yield path, sample, name["channel"] == slots["channel"][0], slots["channel"][0]


@pytest.mark.parametrize("seed", range(6))
def test_random_names_never_pool_samples_or_measure_another_channel(make_scope, tmp_path, seed):
    draw, unaided = random.Random(seed), 0
    for trial in range(25):
        truth = {path: about for path, *about in draw_names(draw)}
        scope = make_scope(tmp_path / str(trial)).save(*truth)
        try:
            screen = scope.find()
            unaided += 1
        except AdviceError:
            screen = scope.find(f"--channel signal={next(iter(truth.values()))[2]}")
        pooled = defaultdict(set)
        for field in screen.fields:
            paths = {
                r: s.path.relative_to(scope.folder).as_posix() for r, s in field.sources.items()
            }
            assert truth[paths["signal"]][1], (paths, list(truth))
            pooled[field.sample] |= {truth[path][0] for path in paths.values()}
        assert all(len(true) == 1 for true in pooled.values()), (pooled, list(truth))
    assert unaided >= 8
