"""Reading real repositories, as CI leaves them."""

import pytest

from data.errors import UserError
from ingest.git import Repository
from ingest.git_diffs import MAX_NAMES, MAX_PATHS, read_diffs
from tests.repositories import add_commits, chores, git


@pytest.fixture
def engine(tmp_path):
    return tmp_path / "engine"


def clone(engine, *options):
    git(engine, "config", "uploadpack.allowFilter", "true")
    git(engine.parent, "clone", "--quiet", *options, engine.as_uri(), "clone")
    return Repository(engine.parent / "clone")


def history(repo):
    return repo.commits(repo.lineage(["main"]))


def diffs(repo):
    return read_diffs(repo, {one.sha: one.parent for one in history(repo) if one.parent})


def test_a_clone_of_another_user_gets_the_command_that_trusts_it(engine, tmp_path, monkeypatch):
    add_commits(engine, chores(1))
    # Git's own switch for this, since only root can give a folder away.
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))

    with pytest.raises(UserError, match="belongs to another user") as refusal:
        Repository(engine)
    git(tmp_path, *str(refusal.value).split("`")[1].split()[1:])
    assert len(history(Repository(engine))) == 1


def test_a_folder_that_is_no_repository_is_named_even_inside_a_git_hook(engine, monkeypatch):
    add_commits(engine, chores(1))
    (engine.parent / "plain").mkdir()
    monkeypatch.setenv("GIT_DIR", str(engine / ".git"))

    with pytest.raises(UserError, match="plain: not a git repository"):
        Repository(engine.parent / "plain")


def test_a_subject_stays_one_line_whatever_is_in_it(engine):
    messages = ["One\rtwo", "Windows\r\n\r\nBody\r\n", "Wrapped\nline", "Päth\u2028\x1b[31m", ""]
    add_commits(engine, [(message, {}) for message in messages], author="Jo\rsé")
    commits = history(Repository(engine))[::-1]

    assert [commit.subject for commit in commits] == [
        *("One two", "Windows", "Wrapped line", "Päth  [31m", "")
    ]
    assert commits[0].author == "Jo sé"


def test_a_build_number_is_no_short_hash_and_a_bad_name_costs_no_other(engine):
    shas = add_commits(engine, chores(60))
    numeric = next(sha for sha in shas if sha[:4].isdigit())
    git(engine, "tag", "812", shas[3])

    assert Repository(engine).resolve([numeric[:4], "no@{u}", "a b", "812", numeric[:7]]) == {
        "812": shas[3],
        numeric[:7]: numeric,
    }


def test_a_shallow_clone_says_how_to_get_what_it_lacks(engine):
    shas = add_commits(engine, chores(5))
    repo = clone(engine, "--depth=2")

    with pytest.raises(UserError, match=f"lacks {shas[0][:7]}.*git fetch --unshallow"):
        repo.first_parents(shas[0], shas[4])
    # Its oldest commit would seem to add every file.
    assert list(diffs(repo)) == [shas[4]]


def test_a_diff_keeps_its_paths_and_names_and_no_secret(engine):
    before = "def grow_table(self):\n    size = old_size\n    unchanged_name = 1\n"
    after = before.replace("old_size", 'env("NEW_SIZE", "--side-pool")')
    after += 'password = "correct_horse_battery"\nseen(k9x2_m4z7r)\n'
    files = {"a b/é.py": after, "binary.bin": "\0some_name"}
    _, sha, empty = add_commits(engine, [("1", {"a b/é.py": before}), ("2", files), ("3", {})])
    git(engine, "config", "diff.external", "false")
    git(engine, "config", "color.ui", "always")
    found = diffs(Repository(engine))

    assert found[sha].paths == list(files)
    assert set(found[sha].names) == {"grow_table", "old_size", "NEW_SIZE", "side-pool"}
    assert found[empty].paths == []


def test_a_merge_counts_for_all_that_it_brought(engine):
    root, _ = add_commits(engine, chores(2))
    [side] = add_commits(engine, [("Side", {"side.py": "side_name\n"})], "side", root)
    [merge] = add_commits(engine, [("Merge", {"side.py": "side_name\n"})], merge=side)

    assert diffs(Repository(engine))[merge].names == ["side_name"]


def test_a_huge_commit_is_kept_small_and_a_generated_file_hides_no_other(engine):
    generated = "".join(f"row_{n} = 1\n" for n in range(9000))
    files = {"a.py": generated, "b.py": "written_by_a_person\n"}
    files |= {f"c/{n}": "" for n in range(2 * MAX_PATHS)}
    _, sha = add_commits(engine, [*chores(1), ("Huge", files)])
    diff = diffs(Repository(engine))[sha]

    assert (len(diff.paths), len(diff.names)) == (MAX_PATHS, MAX_NAMES)
    assert "written_by_a_person" in diff.names


def test_a_partial_clone_gives_paths_and_fetches_nothing(engine):
    shas = add_commits(engine, chores(3))
    repo = clone(engine, "--filter=blob:none", "--no-checkout")
    objects = git(repo.folder, "count-objects", "-v")

    assert diffs(repo)[shas[1]].paths == ["engine/misc.py"]
    assert repo.resolve(["f" * 40, "main"]) == {"main": shas[2]}
    assert git(repo.folder, "count-objects", "-v") == objects
