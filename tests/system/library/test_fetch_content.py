"""Another CMake project builds liblarder from source."""

import shutil

from harness import ROOT, require
from harness.consumer import build_consumer, check_consumer, unsanitized_only


@unsanitized_only
def test_a_project_fetches_larder_from_git_and_resolves(lab):
    # Make a repository of the files as they are now, committed or not.
    repository = lab.path / "larder"
    shutil.copytree(ROOT, repository, ignore=lambda folder, names: [
        name for name in names if folder == str(ROOT) and name.startswith(("build", "."))])
    git = [require("git"), "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in ["init", "-b", "main"], ["add", "."], ["commit", "-m", "All"]:
        lab.run(*git, *command, env={"GIT_CONFIG_GLOBAL": "/dev/null"})

    folder = build_consumer(lab, f"-DLARDER_URL=file://{repository}", "-DCMAKE_UNITY_BUILD=ON")
    check_consumer(lab, folder)

    assert not any(path.is_file() for path in folder.rglob("larderd")), "the programs should not be built"
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (folder / "CMakeCache.txt").read_text(), "nor have its settings changed"
