"""Text is read in the encodings that spreadsheets save, with no option."""

from pathlib import Path

import pytest
from commands import summary, wide_table
from hypothesis import example, given
from hypothesis import strategies as st
from table_samples import CLEAN, assert_clean, column_of, table_of

from parimutuel.tables.decoding import as_utf8
from parimutuel.tables.source import Source

pytestmark = pytest.mark.usefixtures("folder")

SAVED = {
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16, big end first": f"\ufeff{CLEAN}".encode("utf-16-be"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_encodings_need_no_option(content):
    assert_clean(table_of(content))


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
@example("ÄÖÜäöüß€§°±µ")
@example("# coding: cp1252\nKöln")
def test_valid_utf8_is_always_utf8(text):
    data = f"id\n{text}".encode()
    assert as_utf8(Source("t.csv", data), data, None) == data


def test_one_accent_far_down_decides():
    text = "id,x\n" + "a,1\n" * 3_000_000 + "Köln €,2\n"
    data = text.encode("cp1252")
    assert as_utf8(Source("t.csv", data), data, None) == text.encode()


def test_another_encoding_can_be_named():
    content = "id,x\n東京、大阪,1\n".encode("shift-jis")
    with pytest.raises(ValueError, match=r"not text in UTF-8, UTF-16 or Windows-1252.*encoding"):
        table_of(content)
    assert list(table_of(content, encoding="shift-jis").text("id")) == ["東京、大阪"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_command_gives_the_clean_files_result(encoding):
    table = wide_table().rename(columns={"good": "Müller"})
    command = "forecast t.csv --target y --time date"
    table.to_csv("t.csv", index=False)
    expected = summary(command)
    Path("t.csv").write_bytes(table.to_csv(index=False, sep=";", decimal=",").encode(encoding))
    assert summary(command) == expected


def test_a_comma_between_semicolons_is_the_decimal_mark():
    assert list(column_of("12,345", "7,118", "9").numbers("x")) == [12.345, 7.118, 9]


@pytest.mark.parametrize(
    "content", ["id\tx\na\t12,345\n", "id;x\na;12.345\n", "id;x\n0.25;12,345\n"]
)
def test_a_mark_that_could_set_off_thousands_is_not_guessed(content):
    with pytest.raises(ValueError, match="could hold a decimal mark or a thousands separator"):
        table_of(content).numbers("x")
