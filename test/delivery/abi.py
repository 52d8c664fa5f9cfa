"""Compare the public libraries' ABI with the stored baseline, or replace the baseline.

A library's own debugging information depends on how it was built, shows its private types, and
lacks the flags and macros that no function names. So abidw reads a probe instead, which is built
from the public headers and has a variable for each export, public type and constant.
"""
import argparse
import copy
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

BASELINE = Path(__file__).resolve().with_name("baseline.abi")
INCLUDE = BASELINE.parents[2] / "include"
ABIDW = ["abidw", "--no-architecture", "--no-comp-dir-path", "--no-corpus-path", "--no-elf-needed",
         "--no-show-locs", "--short-locs", "--type-id-style", "hash"]
RESERVED = re.compile(r"(^|\.)reserved\d*$")


def output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


def exports(folder: Path) -> dict[str, str]:
    """Each function, under a name that also holds its library's soname and its symbol version."""
    found = {}
    for library in sorted(folder.glob("**/libdpverbs*.so")):
        if library.is_symlink():
            soname = re.findall(r"SONAME +(\S+)", output("objdump", "-p", library))[0]
            for name, version in re.findall(r" T (\w+)@*(\S*)", output("nm", "-D", library)):
                found[re.sub(r"\W", "_", f"{name}__{version}__{soname}")] = name
    if not found:
        sys.exit(f"{folder} has no libraries of dpverbs")
    return found


def probe(functions: dict[str, str], include: Path) -> Iterator[str]:
    headers = sorted(include.glob("dpverbs/*.h"))
    text = "".join(header.read_text() for header in headers)
    yield from (f"#include <dpverbs/{header.name}>" for header in headers)
    yield from (f"__typeof__({name}) *{label};" for label, name in functions.items())
    for kind, name in re.findall(r"^(enum|struct|union) (dpv_\w+) {", text, re.M):
        yield f"{kind} {name} {kind}_{name};"
    for name in re.findall(r"^#define (DPV_\w+)\s+\S", text, re.M):
        yield f"enum macro_{name} {{ VALUE_{name} = {name} }} macro_{name};"


def leaves(types: dict[str, Element], record: Element, prefix: str = "",
           start: int = 0) -> Iterator[tuple[str, int, str]]:
    """The name, offset and type of each member, through any structs and unions with no name."""
    for member in record.findall("data-member"):
        name, kind = prefix + member[0].get("name", ""), member[0].attrib["type-id"]
        offset = start + int(member.get("layout-offset-in-bits", 0))
        if types[kind].get("is-anonymous") and types[kind].tag != "enum-decl":
            yield from leaves(types, types[kind], name + "." if name != prefix else name, offset)
        else:
            yield name, offset, kind


def records(corpus: Element) -> dict[str, Element]:
    return {each.attrib["name"]: each for each in corpus.iter()
            if each.tag in ("class-decl", "union-decl") and each.get("name", "").startswith("dpv_")}


def flatten(corpus: Element) -> None:
    """Leave no unions, since abidiff passes any change inside one that keeps its size."""
    types = {each.attrib["id"]: each for each in corpus.iter() if "id" in each.attrib}
    for record in records(corpus).values():
        members = list(leaves(types, record))
        record.tag, record.attrib["is-struct"], record[:] = "class-decl", "yes", []
        for name, offset, kind in members:
            if not RESERVED.search(name):
                member = ElementTree.SubElement(record, "data-member",
                                                {"layout-offset-in-bits": str(offset)})
                ElementTree.SubElement(member, "var-decl", {"name": name, "type-id": kind})


def shorten(corpus: Element) -> None:
    """Drop the types that flattening left unused, and attributes that never vary."""
    for unit in corpus.findall("abi-instr"):
        while True:
            used = {each.get("type-id") for each in unit.iter()} | {None}
            kept = [each for each in unit if each.get("id") in used]
            if len(kept) == len(unit):
                break
            unit[:] = kept
    for each in corpus.iter():
        for attribute in ("binding", "mangled-name", "visibility"):
            each.attrib.pop(attribute, None)


def describe(functions: dict[str, str], include: Path) -> Element:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "probe.c").write_text("\n".join(probe(functions, include)) + "\n")
        output("gcc", "-g", "-shared", "-nostdlib", "-I", include, "probe.c", "-o", "probe.so",
               cwd=Path(scratch))
        corpus = ElementTree.fromstring(output(*ABIDW, Path(scratch, "probe.so")))
    flatten(corpus)
    shorten(corpus)
    return corpus


def drop_new_members(corpus: Element, baseline: Element) -> None:
    """A member may take reserved room. If it takes any other, an offset or a size will show it."""
    old = records(baseline)
    for name, record in records(corpus).items():
        if name in old:
            known = {member[0].get("name") for member in old[name]}
            record[:] = [member for member in record if member[0].get("name") in known]


def write(corpus: Element, path: Path) -> None:
    ElementTree.indent(corpus, "")
    text = ElementTree.tostring(corpus, "unicode")
    path.write_text(re.sub(r"\n(<var-decl .*)\n(?=</data-member>)", r"\1", text) + "\n")


def breaks(corpus: Element, baseline: Path = BASELINE) -> str:
    """What abidiff says against the ABI, which is nothing if old programs can use it."""
    drop_new_members(corpus, ElementTree.parse(baseline).getroot())
    with tempfile.NamedTemporaryFile() as current:
        write(corpus, Path(current.name))
        done = subprocess.run(["abidiff", "--no-default-suppression", "--no-added-syms", baseline,
                               current.name], capture_output=True, text=True)
    return f"abidiff: {done.returncode}\n{done.stdout}{done.stderr}" if done.returncode else ""


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder that is up to date")
    parser.add_argument("--refresh", action="store_true", help="if it passes, replace the baseline")
    arguments = parser.parse_args()
    corpus = describe(exports(arguments.build / "lib"), INCLUDE)
    complaint = breaks(copy.deepcopy(corpus))
    if arguments.refresh and not complaint:
        write(corpus, BASELINE)
    return complaint or None


if __name__ == "__main__":
    sys.exit(main())
