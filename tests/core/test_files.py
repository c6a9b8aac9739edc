"""Files appear whole or not at all."""

import pytest

from parimutuel.core.files import replacing


def write(path, text, then=None):
    with replacing(path) as draft:
        draft.write_text(text)
        if then:
            raise then


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path):
    write(tmp_path / "file", "old")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "file", "new", then=KeyboardInterrupt)
    assert [(it.name, it.read_text()) for it in tmp_path.iterdir()] == [("file", "old")]


def test_links_and_permissions_survive(tmp_path):
    target, link = tmp_path / "file", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write(link, "new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        write(tmp_path / "absent" / "file", "new")
