# SPDX-License-Identifier: MIT
"""Interfaces as sets of lines. A later release may add lines, and must keep these."""
import json
import re
import tempfile

import abi
import wire
from build import BUILD, SOURCE, Broken, lines_of, output_of

# The public headers, and those of what one release's processes share with another's.
HEADERS = ["verbsd/admin.h", "verbsd/dma.h", "proto/client.h", "proto/fabric.h", "proto/frame.h",
           "proto/link.h", "proto/ring.h", "client/ping/rendezvous.h",
           "daemon/device/soft/packet.h", "daemon/supervisor/record/record.h"]
MACROS = re.compile(r"VB_(?!_)\w*[A-Z0-9]|(ARMED|FRAME_MAX|RING_MAX|SUBMISSION)_\w+|FAULTS_MAX"
                    r"|FIRST_IMPLICIT_KEY|HANDLE_INDEX_BITS|LINK_(FD|PAGE_BYTES)"
                    r"|FABRIC_BLOCK(S|_QPS|S_PER_PORT)|SOFT_SEGMENT_BYTES|TAGS_PER_RECEIVE_LIST")
ENUMERATORS = re.compile(r"(VB_(?!_)|SUBMIT_|SOFT_|RECORD_|STEP_)\w+")
# These grow at their ends, as do the public ones that start with their size.
OPEN_STRUCTS = re.compile(r"vb_(?!endpoint)\w+|rate_clocks|traffic|record")
STRUCTS = re.compile(OPEN_STRUCTS.pattern + r"|vb_endpoint|(submission|completion)(_\w+)?"
                     r"|event_record|fault_counts|record_policy|fabric_leases|probe_offer"
                     r"|soft_(route|request|reply)")

# The members of JSON whose values are words that a script would compare.
WORDS = re.compile(r"(\.(access\[]|change|check|errno|key|kind|link_layer|state|support|type)"
                   r"|^\[]\.features\.\w+)$")
# What doctor gives as null on one host and not on another.
NULL_AT_TIMES = {"[].device", "[].fix"}


def compile_headers(text, *options):
    includes = "".join(f"#include <{header}>\n" for header in HEADERS)
    return output_of("cc", "-std=gnu11", "-include", BUILD / "config.h", f"-I{SOURCE}",
                     f"-I{SOURCE}/lib", f"-I{BUILD}", "-xc", "-", *options, input=includes + text)


def of_macros():
    names = re.findall(r"^#define (\w+) \S", compile_headers("", "-E", "-dM"), re.MULTILINE)
    shows = "".join(f"SHOW({name});" for name in names if MACROS.fullmatch(name))
    with tempfile.TemporaryDirectory() as directory:
        compile_headers(f"""#include <stdio.h>
            #define SHOW(name) printf(_Generic(name, char *: "%s %s\\n", default: "%s %llu\\n"), \\
                #name, _Generic(name, char *: name, default: (unsigned long long)name))
            int main(void) {{ {shows} }}""", "-o", f"{directory}/show")
        return set(output_of(f"{directory}/show").splitlines())


def of_inlines():
    """What programs call, and the library has no symbol for."""
    text = compile_headers("", "-E", "-dD")
    macros = re.findall(r"^#define (VB_\w*[A-Z0-9]\(.*?\))", text, re.MULTILINE)
    functions = re.findall(r"^static inline (\w+ vb_\w*[a-z0-9]\(.*?\))", text,
                           re.MULTILINE | re.DOTALL)
    # Without the names of parameters, which are no promise.
    return {re.sub(r" ?(?<=[ *])\w+(?=[,)])", "", " ".join(each.split()))
            for each in macros + functions}


def members_of(struct, types, start=0):
    """The name, offset and size of each, in bits, with those of unnamed structs and unions."""
    for member in struct.findall("data-member"):
        offset = start + int(member.get("layout-offset-in-bits", 0))
        name, kind = member[0].get("name"), types[member[0].get("type-id")]
        while kind.get("size-in-bits") is None and kind.tag != "array-type-def":
            kind = types[kind.get("type-id") or kind.find("underlying-type").get("type-id")]
        if name:
            yield name, offset, kind.get("size-in-bits")
        if kind.get("is-anonymous") == "yes":
            yield from members_of(kind, types, offset)


def of_types():
    """DWARF 4 leaves out _Atomic, which abidw 2.2 does not read."""
    with tempfile.NamedTemporaryFile() as probe:
        compile_headers("void probe(void) {}", "-gdwarf-4", "-fno-eliminate-unused-debug-types",
                        "-shared", "-fPIC", "-o", probe.name)
        corpus = abi.describe(probe.name, "--load-all-types")
    types = {each.get("id"): each for each in corpus.iter() if each.get("id")}

    facts = {f"{each.get('name')} {each.get('value')}" for each in corpus.iter("enumerator")
             if ENUMERATORS.fullmatch(each.get("name"))}
    for struct in corpus.iterfind(".//class-decl[data-member]"):
        name = struct.get("name")
        if not STRUCTS.fullmatch(name):
            continue
        if not OPEN_STRUCTS.fullmatch(name):
            facts.add(f"struct {name} has {int(struct.get('size-in-bits')) // 8} bytes")
        for member, offset, size in members_of(struct, types):
            is_fixed = size and size.isdigit() and name != "rate_clocks"
            if not member.startswith("reserved"):
                facts.add(f"struct {name}.{member} at {offset // 8}"
                          + (f" has {int(size) // 8} bytes" if is_fixed else ""))
    return facts


def of_headers():
    return of_types() | of_macros() | of_inlines()


def of_drop_in():
    return abi.symbols_of(BUILD / "dropin/.libs/libverbsd-preload.so")


def of_programs():
    """What a program finds under the drop-in, which leaves librdmacm's calls to librdmacm."""
    librdmacm = output_of("cc", "-print-file-name=librdmacm.so.1").strip()
    return {*of_drop_in(), *abi.symbols_of(librdmacm)}


def of_declarations(prefix, scope):
    for enum in scope.enum_type:
        for value in enum.value:
            yield f"{prefix}.{enum.name}.{value.name} = {value.number}"
    for message in scope.nested_type if hasattr(scope, "nested_type") else scope.message_type:
        name = f"{prefix}.{message.name}"
        # To add a required field is to refuse every older peer.
        required = [field.name for field in message.field if field.label == field.LABEL_REQUIRED]
        yield f"{name} requires [{', '.join(sorted(required))}]"
        for field in message.field:
            words = [field.Label.Name(field.label)[6:].lower(),
                     field.type_name[1:] or field.Type.Name(field.type)[5:].lower()]
            if field.HasField("oneof_index"):
                words[0] = f"oneof {message.oneof_decl[field.oneof_index].name}"
            words += ["packed"] * field.options.packed
            words += [f"default {field.default_value}"] * field.HasField("default_value")
            yield f"{name}.{field.name} = {field.number} ({' '.join(words)})"
        yield from of_declarations(name, message)


def of_protocols():
    return {fact for file in wire.proto_files() for fact in of_declarations(file.package, file)}


def of_configuration(release):
    """What the release's files mean, with the defaults of the keys that they leave out."""
    facts, section = set(), None
    for path in release.glob("*.conf"):
        for line in output_of(BUILD / "daemon/verbsd", "--config", path,
                              "--check-config").splitlines():
            if line.startswith("["):
                section = line
            elif line and line[0] not in "#;":
                facts.add(f"{path.name} {section} {line}")
    return facts


def of_json(path, value):
    yield path
    if isinstance(value, dict):
        for key, member in value.items():
            yield from of_json(f"{path}.{key}", member)
    elif isinstance(value, list):
        for element in value:
            yield from of_json(f"{path}[]", element)
    elif isinstance(value, str) and WORDS.search(path):
        yield f"{path} {json.dumps(value)}"
    elif value is not None:
        yield f"{path} {type(value).__name__}"


def of_output(command, output):
    words = command.split()
    name = " ".join(words[1:3] if words[1:2] in (["provision"], ["fault"]) else words[1:2])
    if "--json" in words:
        facts = set(of_json("", json.loads(output))) - {""}
        if name == "doctor":
            facts = {fact for fact in facts if fact.removesuffix(" str") not in NULL_AT_TIMES
                     and not re.search('"(nodes|ports|gids)"', fact)} | (facts & NULL_AT_TIMES)
            facts |= {'[].status "ok"' for each in json.loads(output) if each["status"] == "ok"}
    elif name == "metrics":
        facts = {re.sub(r'(?<!resource)="[^"]*"| \d+$', "", line.removeprefix("# TYPE "))
                 for line in output.splitlines() if not line.startswith("# HELP")}
    else:
        facts = set()
    return {f"{name}: {fact}" for fact in facts}


def check(path, today):
    lost = [fact for fact in lines_of(path) if fact not in today]
    if lost:
        raise Broken("\n".join([f"{len(lost)} lines of {path.name} no longer hold:", *lost[:20]]))


def write(path, facts):
    """It leaves out a member of JSON whose line only starts the next."""
    lines = sorted(facts)
    path.write_text("".join(f"{line}\n" for line, after in zip(lines, lines[1:] + [""])
                            if not (": " in line and re.match(re.escape(line) + "[ .[]", after))))
