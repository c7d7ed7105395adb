# SPDX-License-Identifier: MIT
"""libverbsd's ABI, as libabigail sees it."""
import re
import shutil
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from build import BUILD, SOURCE, Broken, Skipped, output_of

LIBRARY = BUILD / "lib/.libs/libverbsd.so"


def describe(binary, *options):
    if not shutil.which("abidw"):
        raise Skipped("abigail-tools is not installed")
    corpus = ElementTree.fromstring(output_of(
        "abidw", "--no-architecture", "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs",
        "--no-elf-needed", "--short-locs", "--type-id-style", "hash", *options, binary))
    if corpus.find("abi-instr[@address-size='32']") is not None:
        raise Skipped("the baselines are of a 64-bit machine")
    return corpus


def symbols_of(library):
    """NAME@@VERSION, NAME@OLD_VERSION or NAME, for each function."""
    listing = output_of("nm", "--dynamic", "--defined-only", library)
    return {name.removesuffix("@@Base") for name in re.findall(r" T (\S+)", listing)}


def of_library():
    """
    It describes a twin of the library, with the same headers and symbols and empty functions. The
    real one's debugging information depends on CFLAGS, and lacks functions that -O2 has merged.
    """
    with tempfile.TemporaryDirectory() as directory:
        includes = "".join(f"#include <{path}>\n" for path in sorted(SOURCE.glob("lib/verbsd/*.h")))
        gcc = ["gcc", "-w", f"-I{SOURCE}/lib", f"-I{SOURCE}", f"-I{BUILD}", "-xc", "-"]
        output_of(*gcc, "-fsyntax-only", "-aux-info", f"{directory}/prototypes", input=includes)
        prototypes = re.findall(r"/lib/verbsd/.*\*/ extern (.*);",
                                Path(directory, "prototypes").read_text())
        output_of(*gcc, "-std=gnu2x", "-g", "-shared", "-fPIC", "-o", f"{directory}/twin",
                  f"-Wl,--version-script={SOURCE}/lib/libverbsd.sym,-soname={soname_of(LIBRARY)}",
                  input=includes + "".join(f"{prototype} {{}}\n" for prototype in prototypes))
        if strays := {each for each in symbols_of(LIBRARY) if "@@" in each} ^ symbols_of(
                f"{directory}/twin"):
            raise Broken(f"the library and its headers differ in {', '.join(sorted(strays))}")
        corpus = describe(f"{directory}/twin", "--no-parameter-names")
    hide_others_types(corpus)
    return corpus


def soname_of(library):
    return re.search(r"SONAME +(\S+)", output_of("objdump", "--private-headers", library))[1]


def hide_others_types(corpus):
    """Verbs' own types grow with rdma-core. They become opaque, and what only they used goes."""
    unit = corpus.find("abi-instr")
    for each in unit:
        if each.tag in ("class-decl", "union-decl") and not each.get("name").startswith("vb_"):
            each[:] = []
            each.attrib.pop("size-in-bits", None)
            each.set("is-declaration-only", "yes")
        elif each.tag == "enum-decl" and not each.get("name").startswith("vb_"):
            each[1:] = []
    while True:
        used = {each.get("type-id") for each in unit.iter()} | {None}
        if all(each.get("id") in used for each in unit):
            break
        unit[:] = [each for each in unit if each.get("id") in used]
    ElementTree.indent(corpus, " ")


def sized_structs(corpus):
    return [struct for struct in corpus.iter("class-decl") if struct.get("name").startswith("vb_")
            and struct.find("data-member[1]/var-decl[@name='size']") is not None]


def undo_growth(corpus, baseline):
    """abidiff's own suppression for added members would hide every other change to the struct."""
    sizes = {struct.get("name"): int(struct.get("size-in-bits"))
             for struct in sized_structs(baseline)}
    for struct in sized_structs(corpus):
        size = sizes.get(struct.get("name"))
        if size is None or int(struct.get("size-in-bits")) <= size:
            continue
        struct.set("size-in-bits", str(size))
        for member in struct.findall("data-member"):
            if int(member.get("layout-offset-in-bits")) >= size:
                struct.remove(member)


def write(corpus, path):
    ElementTree.ElementTree(corpus).write(path)


def check(release):
    corpus, path = of_library(), release / "libverbsd.abi"
    baseline = ElementTree.parse(path).getroot()

    def symbols(tree):
        return {(each.get("name"), each.get("version")) for each in tree.iter("elf-symbol")}

    released_nodes = {node for _, node in symbols(baseline)}
    for name, node in symbols(corpus) - symbols(baseline):
        if node in released_nodes:
            raise Broken(f"{name} was added to {node}, which is released; give it a new node")

    undo_growth(corpus, baseline)
    with tempfile.NamedTemporaryFile() as today:
        write(corpus, today.name)
        output_of("abidiff", "--no-default-suppression", "--no-added-syms", path, today.name)
