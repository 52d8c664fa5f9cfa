"""The manual's Markdown. An indented block holds shell commands, and any other is fenced."""
import re
from dataclasses import dataclass

from tools import ROOT

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
INDENTED = re.compile(r"(?<=\n\n)(?: {4}.*\n)+")


@dataclass(frozen=True)
class Page:
    name: str
    text: str

    def __str__(self):
        return self.name

    @property
    def prose(self):
        return INDENTED.sub("", FENCED.sub("", self.text))

    @property
    def spans(self):
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]

    @property
    def links(self):
        return re.findall(r"\]\(([^)]+)\)", self.prose)

    @property
    def anchors(self):
        """As GitHub makes them."""
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                for heading in re.findall(r"^#+ (.*)", self.prose, re.M)}

    @property
    def blocks(self):
        """Each indented block, as a list of commands."""
        return [[line.strip() for line in re.sub(r"\\\n +", "", block).splitlines()]
                for block in INDENTED.findall(FENCED.sub("", self.text))]

    @property
    def commands(self):
        return sum(self.blocks, [])

    def listings(self, language):
        return [text for label, text in FENCED.findall(self.text) if label == language]

    @property
    def programs(self):
        return [text for text in self.listings("c") if "int main(" in text]


PAGES = {name: Page(name, (ROOT / name).read_text()) for name in
         ["README.md", *sorted(f"doc/{path.name}" for path in ROOT.glob("doc/*.md"))]}
