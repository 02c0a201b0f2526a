"""What `cmake --install` puts where, and the manual that comes with it."""

import re

import pytest
from installation import BUILD, LLAMA, ROOT, run


def files_below(folder):
    return [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]


def test_a_moved_installation_uses_its_own_plugins(installed, tmp_path):
    paths = {plugin["path"] for plugin in installed.json("plugins", "-json")}
    built = BUILD.glob("lib/tensai/plugins/*.so")
    assert paths == {str(installed.prefix / path.relative_to(BUILD)) for path in built}
    assert installed.host("run", "-model", LLAMA, "-n", 4, "Hello", cwd=tmp_path)


def test_plugins_export_only_their_entry():
    for plugin in BUILD.glob("lib/tensai/plugins/*.so"):
        assert run("nm", "-D", "--defined-only", "-j", plugin) == "tensai_plugin_entry\n", plugin


def test_no_library_is_looked_for_in_the_working_directory(installed, tmp_path, monkeypatch):
    monkeypatch.setenv("TENSAI_PLUGIN_PATH", ":.")
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    for prefix in (BUILD, installed.prefix):
        program, plugins = prefix / "bin/tensai-host", list(prefix.glob("lib/tensai/plugins/*.so"))
        expected = run(program, "plugins", cwd="/")
        # Whoever tries to load one of these fails, and says so.
        needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", program, *plugins))
        for name in [*needed, "libvulkan.so.1", *(plugin.name for plugin in plugins)]:
            (tmp_path / name).write_text("not a library")
        assert run(program, "plugins", cwd=tmp_path) == expected


def test_each_file_is_in_one_debian_package(installed, tmp_path):
    control = (ROOT / "packaging/debian/control").read_text()
    packaged = []
    for package in re.findall(r"^Package: (.*)", control, re.MULTILINE):
        run("cmake", "--install", BUILD, "--component", package, "--prefix", tmp_path / package)
        packaged += files_below(tmp_path / package)
    assert sorted(packaged) == sorted(files_below(installed.prefix))
    assert not list((tmp_path / "tensai-host").rglob("*.so"))


def test_debian_s_build_needs_what_bootstrap_installs():
    control = (ROOT / "packaging/debian/control").read_text()
    depends = set(re.findall(r"^ ([^ ,]+).*,$", control.split("\n\n")[0], re.MULTILINE))
    listing = 'source "$0"; echo "${build_packages[@]}"'
    installed = set(run("bash", "-c", listing, ROOT / "packaging/packages.sh").split())
    assert depends - {"debhelper-compat"} == installed - {"libc6-dev", "ccache", "ca-certificates"}


def test_the_changelogs_have_this_version(installed):
    version = installed.host("version").split()[1]
    assert f"\n## {version} " in (ROOT / "CHANGELOG.md").read_text()
    assert (ROOT / "packaging/debian/changelog").read_text().startswith(f"tensai-host ({version})")


def test_the_man_page_has_every_command_and_flag(installed):
    page = (installed.prefix / "share/man/man1/tensai-host.1").read_text()
    sections = re.sub(r"\\(&|f[BIR])?", "", page).split('.SS "')[1:]
    commands = re.findall(r"^  (\w+)", installed.host("help"), re.MULTILINE)
    for command, section in zip(commands, sections, strict=True):
        assert section.startswith(command + " ")
        for flag in re.findall(r"^  (-\S+)", installed.host("help", command), re.MULTILINE):
            assert f".TP\n{flag} " in section


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("pl", ["plan", "plugins"]),
        ("run -top", ["-topk", "-topp"]),
        ("run Hello --see", ["--seed"]),
        ("models ''", ["pull", "rm"]),
        ("help qu", ["quantize"]),
        ("plugins -plugins ''", []),
    ],
)
def test_bash_completes(installed, line, offered):
    script = f"""source "$0"; COMP_WORDS=(tensai-host {line})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _tensai_host; echo "${{COMPREPLY[@]}}" """
    completions = installed.prefix / "share/bash-completion/completions/tensai-host"
    assert sorted(run("bash", "-c", script, completions).split()) == offered
