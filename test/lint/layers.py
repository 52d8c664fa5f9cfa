"""Check which folder includes which, against the table of layers in doc/architecture.md."""
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

API = "include/dpverbs/"
# Headers that stand alone, for the library and its programs alike.
TEXT = "include/dpvtext/"
# These stand on the public API, and so do not see the rest of what is above them in the table.
NARROWED = {
    TEXT: [API],
    "drivers/": [API, "lib/util/", "lib/wire/", "lib/link/"],
    "lib/ulp/": [API],
    "lib/compat/": [API, "lib/ulp/common/"],
    "app/": [API],
}
# Where the build looks for a header, after the folder of the file that includes it.
SEARCH_PATH = ["include", "lib", "drivers", "lib/ulp", "app"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')


def read_rules(root: Path) -> dict[str, list[str]]:
    """The folders that each layer may include."""
    section = (root / "doc/architecture.md").read_text().split("\n## Layers\n")[1].split("\n## ")[0]
    layers = re.findall(r"^\| `(\S+/)` \|", section, re.M)
    others = {layer: layers[:index] for index, layer in enumerate(layers)} | NARROWED
    return {layer: [layer, TEXT, *others[layer]] for layer in others} | {API: [API]}


def includes(root: Path, source: Path) -> Iterator[tuple[int, str]]:
    """The line and path of each of our own headers that a file includes."""
    folders = [source.parent, *(root / folder for folder in SEARCH_PATH)]
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            places = (folder / match[1] for folder in folders)
            if header := next(filter(Path.is_file, places), None):
                yield number, os.path.relpath(header, root)


def violations(root: Path) -> Iterator[str]:
    rules = read_rules(root)
    for top in ("app", "drivers", "include", "lib"):
        for source in sorted((root / top).glob("**/*.[ch]")):
            name = str(source.relative_to(root))
            layer = next(filter(name.startswith, rules), None)
            if not layer:
                yield f"{name}: its folder is not among the layers in doc/architecture.md"
                continue
            for number, header in includes(root, source):
                if not header.startswith(tuple(rules[layer])):
                    yield f"{name}:{number}: {layer} may not include {header}"


if __name__ == "__main__":
    tree = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2]
    sys.exit("\n".join(violations(tree.resolve())) or None)
