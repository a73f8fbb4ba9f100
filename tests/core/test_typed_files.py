import pytest

from edge.core.documents import read_toml
from edge.core.errors import InputError
from edge.core.secrets import read_secret


@pytest.mark.parametrize("text", ["a b ", "a b \r\n", "\ufeffa b \n  \n", "\na b \n"])
def test_a_secret_keeps_its_spaces_and_loses_blank_lines(tmp_path, text):
    (tmp_path / "secret").write_bytes(text.encode())
    assert read_secret(tmp_path, "secret", None, "password") == "a b "


@pytest.mark.parametrize(
    ("line", "cause"), [('b =\xa0"x"', "no-break space"), ("b = \u201cx\u201d", "curly quote")]
)
def test_a_pasted_character_that_breaks_toml_is_named(tmp_path, line, cause):
    (tmp_path / "a.toml").write_text(f"a = 1\n{line}\n")
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        read_toml(tmp_path / "a.toml")
