"""A file goes where the shell's > would put it, but whole or not at all."""

import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gsp._util.files import check_writable, replacing, write_text

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and modes")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def everything():
    return sorted(map(str, Path().rglob("*")))


def mode_of(name):
    return stat.S_IMODE(Path(name).stat().st_mode)


@pytest.fixture
def forbid(monkeypatch):
    """Call it to make a path read-only, which for root no mode does."""

    def forbid(name):
        monkeypatch.setattr(os, "access", lambda path, _: not Path(path).samefile(name))

    return forbid


@pytest.mark.parametrize("name", ["a.csv", "new/folders/a.csv.gz", "x" * 251 + ".csv", "é" * 127])
def test_a_new_file_has_its_name_throughout_and_obeys_the_umask(name):
    check_writable(name)
    assert everything() == []
    former = os.umask(0o027)
    try:
        with replacing(name) as draft:
            assert draft.name == Path(name).name
            draft.write_text("new")
    finally:
        os.umask(former)
    assert (Path(name).read_text(), mode_of(name)) == ("new", 0o640)
    assert len(everything()) == len(Path(name).parts)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755], ids=oct)
def test_a_file_keeps_its_mode_and_its_draft_is_private(mode):
    Path("a").write_text("old")
    Path("a").chmod(mode)
    with replacing("a") as draft:
        draft.write_text("new")
        assert mode_of(draft.parent) == 0o700
    assert (Path("a").read_text(), mode_of("a")) == ("new", mode)


@pytest.mark.parametrize("owner", [(0, 4321), (1234, 4321)])
def test_a_file_keeps_its_owner_and_group(owner):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    Path("a").write_text("old")
    os.chown("a", *owner)
    write_text("a", "new")
    assert (Path("a").stat().st_uid, Path("a").stat().st_gid) == owner
    assert Path("a").read_text() == "new"


@pytest.mark.parametrize("exists", [True, False])
def test_a_symbolic_link_is_written_through(exists):
    Path("far").mkdir()
    if exists:
        Path("far/a").write_text("old")
    Path("near").symlink_to("far/a")
    Path("link.csv").symlink_to("near")
    check_writable("link.csv")
    write_text("link.csv", "new")
    assert (Path("link.csv").readlink(), Path("far/a").read_text()) == (Path("near"), "new")
    assert everything() == ["far", "far/a", "link.csv", "near"]


def test_a_file_with_hard_links_is_replaced_and_never_written_into():
    """Writing into it could stop half way. Its other names keep the old contents, as backups do."""
    Path("a").write_text("old and long")
    Path("b").hardlink_to("a")
    write_text("b", "new")
    assert (Path("a").read_text(), Path("b").read_text()) == ("old and long", "new")


def test_a_named_pipe_gets_the_contents_and_stays_a_pipe():
    os.mkfifo("pipe")
    check_writable("pipe")  # without a reader, opening it would block
    with ThreadPoolExecutor(1) as background:
        read = background.submit(Path("pipe").read_text)
        write_text("pipe", "new" * 50_000)
    assert read.result() == "new" * 50_000
    assert Path("pipe").is_fifo()


def test_a_pipe_from_the_shells_process_substitution():
    reader, writer = os.pipe()
    with os.fdopen(reader) as source:
        write_text(f"/dev/fd/{writer}", "new")
        os.close(writer)
        assert source.read() == "new"


def test_redirected_output_keeps_what_comes_before_and_after(capfd):
    os.write(1, b"before ")
    write_text("/dev/fd/1", "new")
    os.write(1, b" after")
    assert capfd.readouterr().out == "before new after"


@pytest.mark.parametrize("step", ["os.fsync", "pathlib.Path.replace"])
def test_a_disk_that_fills_in_the_last_steps_leaves_the_old_contents(step, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("a").write_text("old")
    Path("b").hardlink_to("a")
    monkeypatch.setattr(step, full)
    with pytest.raises(OSError, match="Cannot write a: No space left"):
        write_text("a", "new")
    assert (Path("a").read_text(), everything()) == ("old", ["a", "b"])


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_a_failed_writer_leaves_the_old_contents_and_is_blamed_on_the_path(link):
    def fill_the_disk():
        with replacing("a") as draft:
            draft.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device", str(draft))

    Path("a" if link is None else "b").write_text("old")
    if link:
        link(Path("a"), "b")
    before = everything()
    with pytest.raises(OSError, match="Cannot write a: No space left") as error:
        fill_the_disk()
    assert error.value.errno == errno.ENOSPC
    assert (Path("a").read_text(), everything()) == ("old", before)


@pytest.mark.parametrize("write", [check_writable, lambda path: write_text(path, "new")])
@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("folder", errno.EISDIR),
        ("file/a", errno.ENOTDIR),
        ("loop", errno.ELOOP),
        ("x" * 300, errno.ENAMETOOLONG),
        ("file", errno.EACCES),
    ],
)
def test_what_cannot_be_written_is_refused_by_name(write, name, code, forbid):
    Path("folder").mkdir()
    Path("file").write_text("old")
    Path("loop").symlink_to("loop")
    forbid("file")
    with pytest.raises(OSError, match=f"Cannot write {name}: ") as error:
        write(name)
    assert error.value.errno == code
    assert (everything(), Path("file").read_text()) == (["file", "folder", "loop"], "old")


def test_a_bad_name_is_found_in_a_folder_that_is_yet_to_be_made():
    with pytest.raises(OSError, match="too long"):
        check_writable(f"new/{'x' * 300}")
    assert everything() == []
