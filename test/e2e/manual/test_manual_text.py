"""What the manual links to, names and lists is there."""
import os
import re
from collections import Counter

import pytest

from pages import FENCED, PAGES
from tools import ROOT, dpv, run

HEADERS = sorted((ROOT / "include/dpverbs").iterdir())

# Flags that the manual names alone, and that are not dpv's.
OTHER_FLAGS = {
    "EAL": {"--no-huge", "--file-prefix"},
    "meson": {"--auto-features"},
    "pkg-config": {"--static"},
    "perftest": {"--use-srq"},
    "Criterion": {"--full-stats"},
    "./run soak": {"--seeds", "--seconds"},
}

# What a fragment of C may take for granted.
SURROUNDINGS = """
#include <dpverbs/cm.h>
struct dpv_device *device; struct dpv_pd *pd; struct dpv_cq *cq; struct dpv_qp *qp, *target;
struct dpv_srq *srq; struct dpv_xrcd *xrcd; struct dpv_rdd *rdd; struct dpv_eec *eec;
struct dpv_endpoint peer; struct dpv_send_wr wr; struct dpv_wc wc;
struct dpv_cm_addr addr; struct dpv_cm_event event; int fd; uint32_t number;
void handle(const struct dpv_wc *);
"""

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=str)


def code_of(header):
    return re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)


def target_of(page, link):
    path, _, anchor = link.partition("#")
    folder = os.path.dirname(page.name)
    return os.path.normpath(os.path.join(folder, path)) if path else page.name, anchor


@pytest.fixture(scope="module")
def names():
    table = re.search(r"ours\[\] = {(.*?)}", code_of(ROOT / "include/dpvtext/variables.h"), re.S)
    variables = {f"DPV_{name}" for name in re.findall(r'"(\w+)"', table[1])}
    return variables | set(re.findall(r"\w+", "".join(map(code_of, HEADERS))))


@pytest.fixture(scope="module")
def flags():
    """Those of each command, by its words."""
    found, commands = {}, [()]
    for words in commands:
        text = dpv("", *words, "--help").stdout
        found[words] = set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text))
        commands += [(*words, word) for word in re.findall(r"^  (\w+)  ", text, re.M)]
    return found


@each_page
def test_links_resolve(page):
    for link in page.links:
        if not link.startswith("https://"):
            name, anchor = target_of(page, link)
            assert (ROOT / name).exists(), link
            assert not anchor or anchor in PAGES[name].anchors, link


def test_the_readme_lists_every_page():
    table = PAGES["README.md"].text.partition("\n## Manual\n")[2]
    listed = re.findall(r"\]\((doc/[\w-]+\.md)\)", table)
    assert sorted(listed) == sorted(PAGES.keys() - {"README.md"})


@each_page
def test_names_exist(page, names):
    assert set(re.findall(r"\b(?:dpv|DPV)_\w*[^\W_]\b", page.text)) - names == set()


@each_page
def test_commands_have_the_flags_that_they_are_given(page, flags):
    for text in page.commands + page.spans:
        # What follows -- is another program's, and what follows --eal is EAL's.
        text = re.sub(r" -- .*| #.*|(?<=--eal) \S+", "", text)
        for words in map(str.split, re.findall(r"(?:^|[ /])dpv ([^|&]+)", text)):
            command = max((each for each in flags if tuple(words[:len(each)]) == each), key=len)
            assert command or words[0].startswith("-"), text
            assert {word for word in words if word.startswith("-")} <= flags[command], text


@each_page
def test_flags_exist(page, flags):
    named = {match[0] for span in page.spans if (match := re.match(r"--[\w-]+", span))}
    assert named.difference(*flags.values(), *OTHER_FLAGS.values()) == set()


@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.name)
def test_the_reference_has_a_line_for_each_call(header):
    declared = re.findall(r"\b(dpv_\w+)\(", re.sub(r"typedef[^;]*;", "", code_of(header)))
    section = PAGES["doc/api.md"].text.split(f"\n## `{header.name}`\n")[1].split("\n## ")[0]
    assert Counter(re.findall(r"^\| `(\w+)` \| \S", section, re.M)) == Counter(declared)


@each_page
def test_each_listing_names_its_language(page):
    # test/delivery builds a project from those in ini and meson.
    assert {label for label, _ in FENCED.findall(page.text)} <= {"c", "ini", "meson", "text"}


@pytest.mark.parametrize("page", [page for page in PAGES.values() if page.listings("c")], ids=str)
def test_c_compiles(page, tmp_path):
    for listing in page.listings("c"):
        if listing not in page.programs:
            listing = f"{SURROUNDINGS}void fragment(void)\n{{\n{listing}}}\n"
        (tmp_path / "listing.c").write_text(listing)
        run("cc", "-fsyntax-only", "-Wall", "-Werror", "-Wno-unused",
            f"-I{ROOT}/include", tmp_path / "listing.c")


def test_the_first_program_is_the_example():
    source = (ROOT / "app/examples/hello.c").read_text()
    assert PAGES["doc/getting-started.md"].programs == [source[source.index("#include"):]]
