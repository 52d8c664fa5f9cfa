# SPDX-License-Identifier: BSD-3-Clause
"""usage: page.py DPV TEMPLATE

Print the manual page. It is made from dpv's --help texts, so that the two cannot differ.
"""
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from string import Template

# A line of a list, with any lines that continue it: a flag or a command, then its meaning.
ITEM = re.compile(r"^ {2,6}(\S+(?: \S+)*)(.*(?:\n {7,}.*)*)", re.M)
COMMAND = re.compile(r"^  ([a-z]+)  ", re.M)
# The template says this once, or the page makes it needless.
LEFT_OUT = ("Exit status:", "'dpv ")


def ask(dpv: str, *words: str) -> str:
    return subprocess.run([dpv, *words], stdout=subprocess.PIPE, text=True, check=True).stdout


def helps(dpv: str, *words: str) -> Iterator[tuple[str, list[str]]]:
    """The name and paragraphs of a command, and of each one below it."""
    text = ask(dpv, *words, "--help")
    yield " ".join(["dpv", *words]), [paragraph for paragraph in text.strip().split("\n\n")
                                      if not paragraph.startswith(LEFT_OUT)]
    for word in COMMAND.findall(text):
        yield from helps(dpv, *words, word)


def escape(text: str) -> str:
    line = " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + line if line.startswith(".") else line


def syntax(text: str) -> str:
    """What is typed as it stands is bold, and what stands for a value is italic."""
    return "".join(rf"\fI{part}\fR" if part.isupper() and part[0].isalpha() else
                   rf"\fB{escape(part)}\fR" if re.search(r"\w", part) else
                   part.replace("-", r"\-")
                   for part in re.split(r"([\w-]+)", text.strip()) if part)


def render(paragraph: str) -> str:
    if paragraph.startswith("usage:"):
        forms = re.split(r"\n +(?=dpv )", paragraph[len("usage:"):])
        return "\n.br\n".join(syntax(" ".join(form.split())) for form in forms)
    prose = ITEM.sub("", paragraph).strip()
    lines = [".PP", escape(prose)] if prose else []
    for term, meaning in ITEM.findall(paragraph):
        lines += [".TP 4", syntax(term), escape(meaning) or r"\&"]
    return "\n".join(lines)


def main(dpv: str, template: str) -> None:
    (_, (usage, *overview)), *commands = helps(dpv)
    uses = Counter(paragraph for _, paragraphs in commands for paragraph in paragraphs)
    common = [paragraph for paragraph, count in uses.items() if count > len(commands) / 2]
    sections = []
    for name, paragraphs in commands:
        sections += [f".SS {name}", *(render(each) for each in paragraphs if each not in common)]
        if titles := [each.split()[0].rstrip(":") for each in paragraphs if each in common]:
            sections += [".PP", f"It also takes the common flags: {', '.join(titles)}."]
    print(Template(Path(template).read_text()).substitute(
        version=ask(dpv, "--version").split()[1],
        synopsis=render(usage),
        overview="\n".join(render(each) for each in overview if COMMAND.search(each)),
        commands="\n".join(sections),
        common="\n".join(map(render, common)).removeprefix(".PP\n")), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
