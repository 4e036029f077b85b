import pytest

from wsseg_tf.cli.hints import translate_hint


@pytest.mark.parametrize(
    ("hint", "expected"),
    [
        ("Choose another `out`.", "Choose another --out."),
        ("`out`, or `overwrite=True`", "--out, or --overwrite"),
        ("`mcg=False`", "--nomcg"),
        ("`tag_separator='comma'`", "--tag_separator=comma"),
        ("`score_rounds` needs `val_data`.", "--score_rounds needs --val_data or --val_split."),
        ("`settings` requires `model`.", "--set requires --model."),
        ("`settings={'crf.engine': 'tensorflow'}`", "--set=crf.engine=tensorflow"),
        ("`settings={'seed': 1, 'crf.passes': 0}`", "--set=seed=1 --set=crf.passes=0"),
        ("`out='two words'`", "--out='two words'"),
    ],
)
def test_translate_hint_spells_parameters_as_flags(hint, expected):
    assert translate_hint(hint) == expected


@pytest.mark.parametrize("hint", ["", "Delete it.", "`wsseg cache --clear`", "`out=not literal`"])
def test_translate_hint_keeps_other_text(hint):
    assert translate_hint(hint) == hint
