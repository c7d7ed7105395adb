#!/usr/bin/python3 -B
# SPDX-License-Identifier: MIT
"""What each release promised still holds. See doc/releases.md."""
import functools
import json
import os
import platform
import sys
import traceback

import abi
import facts
import replay
import scene
import upgrade
from build import BUILD, RELEASES, Broken, Skipped


def kept(name, find):
    today = functools.cache(find)
    return lambda release: facts.check(release / name, today())


def check_configuration(release):
    facts.check(release / "configuration", facts.of_configuration(release))


def check_schema(release):
    try:
        from jsonschema import Draft7Validator
    except ImportError:
        raise Skipped("python3-jsonschema is not installed") from None
    validator = Draft7Validator(json.loads((BUILD / "daemon/provision.schema.json").read_text()))
    for path in (release / "documents").iterdir():
        for error in validator.iter_errors(json.loads(path.read_text())):
            raise Broken(f"{path.name}: {error.message}")


CHECKS = {
    "the library's ABI": abi.check,
    "macros, enumerations and shared layouts": kept("headers", facts.of_headers),
    "the drop-in's symbols": kept("drop-in", facts.of_programs),
    "the fields of the protocols": kept("protocols", facts.of_protocols),
    "the configuration and its defaults": check_configuration,
    "the schema takes its documents": check_schema,
    "command lines, JSON and metrics": scene.check,
    "its clients are served": replay.check_clients,
    "they are served with a newer version and unknown fields":
        functools.partial(replay.check_clients, is_newer=True),
    "its daemon's replies are understood": replay.check_daemon,
    "they are understood with unknown fields":
        functools.partial(replay.check_daemon, is_newer=True),
    "its workers, records and provisions are taken over": upgrade.check_new_supervisor,
    "its supervisor is obeyed": upgrade.check_new_worker,
}


def main():
    if os.environ.get("VERBSD_TEST_SANITIZED"):
        print("1..1\nok 1 - the baselines # SKIP the plain build checks them")
        return 0
    if platform.machine() != "x86_64":
        print("1..1\nok 1 - the baselines # SKIP they were recorded on x86-64")
        return 0
    releases = sorted(path.parent for path in RELEASES.glob("*/commands"))
    tests = [(release, name) for release in releases for name in CHECKS]
    status = 0 if tests else 1
    print(f"1..{len(tests)}")
    for number, (release, name) in enumerate(tests, 1):
        title = f"{number} - {release.name}: {name}"
        try:
            CHECKS[name](release)
            print(f"ok {title}", flush=True)
        except Skipped as reason:
            print(f"ok {title} # SKIP {reason}", flush=True)
        except Exception as error:
            text = str(error) if isinstance(error, Broken) else traceback.format_exc()
            print(f"not ok {title}", *text.splitlines(), sep="\n# ", flush=True)
            status = 1
    return status


sys.exit(main())
