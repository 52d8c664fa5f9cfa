"""The installed manual page and completion know every command and flag that dpv does."""
import os
import re

import pytest

from tools import run

COMPLETE = """
source /usr/share/bash-completion/bash_completion
source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"
COMP_POINT=${#COMP_LINE}
[[ $(complete -p dpv) =~ -F\\ ([^ ]+) ]]
"${BASH_REMATCH[1]}" dpv "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""


@pytest.fixture(scope="module")
def env(installed):
    return {"PATH": f"{installed.prefix}/bin:{os.environ['PATH']}", "LC_ALL": "C"}


@pytest.fixture(scope="module")
def helps(installed):
    texts, commands = {}, [()]
    for words in commands:
        texts[words] = run(installed.dpv, *words, "--help").stdout
        commands += [(*words, word) for word in re.findall(r"^  (\w+)  ", texts[words], re.M)]
    assert {("bw",), ("run",), ("disk", "attach")} < set(texts)
    return texts


@pytest.fixture(scope="module")
def page(installed):
    path = installed.prefix / "share/man/man1/dpv.1"
    done = run("groff", "-man", "-Tascii", "-P-cbou", "-ww", path)
    assert not done.stderr
    return done.stdout


@pytest.fixture
def complete(installed, env):
    script = installed.prefix / "share/bash-completion/completions/dpv"
    return lambda *words: run("bash", "-c", COMPLETE, script, "dpv", *words, env=env).stdout.split()


def listed_flags(text):
    return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)(?: [A-Z]|  |$)", text, re.M))


def test_the_page_has_every_command_and_flag(helps, page):
    sections = dict(re.findall(r"^(?:   )?(\S.*)\n((?: {7}.*\n|\n)*)", page, re.M))
    for words in filter(None, helps):
        text = sections[" ".join(["dpv", *words])]
        if "common flags" in text:
            text += sections["COMMON FLAGS"]
        assert listed_flags(helps[words]) <= listed_flags(text), words
    assert {"--verify", "--size"} < listed_flags(sections["dpv bw"])


def test_the_pages_examples_work(page, env):
    examples = re.findall(r"^ {10,}(dpv .*)", page.partition("\nEXAMPLES\n")[2], re.M)
    assert examples
    for example in examples:
        assert run("sh", "-c", example, env=env).stdout


def test_every_command_and_flag_is_completed(helps, complete):
    for words, text in helps.items():
        assert listed_flags(text) <= set(complete(*words, "--")), words
        assert set(complete(*words, "")) == {each[-1] for each in helps
                                             if each and each[:-1] == words}


@pytest.mark.parametrize("command, flag", [
    ("bw", "--connection"), ("bw", "--op"), ("bw", "--mtu"), ("bw", "--link"), ("bw", "--log"),
    ("bw", "--progress"), ("disk serve", "--io")])
def test_the_values_offered_are_those_of_the_help(command, flag, helps, complete):
    meaning = re.search(rf" {flag} [A-Z]+ +(.*(\n {{7,}}.*)*)", helps[tuple(command.split())])[1]
    values = complete(*command.split(), flag, "")
    assert values and set(values) <= set(re.findall(r"[\w-]+", meaning))


def test_what_is_typed_narrows_the_offer(complete):
    assert complete("disk", "at") == ["attach"]
    assert complete("lat", "-s", "64", "--veri") == ["--verify"]
    assert complete("bw", "--op", "f") == ["fetch-add"]
    assert complete("net", "controller", "--mtu", "") == []
    assert "ibv_devinfo" in complete("run", "--", "ibv_devi")
