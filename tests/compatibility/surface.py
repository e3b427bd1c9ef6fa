"""Lists the commands and the Python names. As a script, it adds to surface.txt but never removes.

A line is a name and its traits: parameters and fields with their positions, defaults, flags.
"""

import dataclasses
import re
import sys
from pathlib import Path

import voxmill

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "scripts"))

import reference  # noqa: E402

LIST = Path(__file__).with_name("surface.txt")


def command_surface():
    found = {"command": list(reference.flags(""))}
    for name in reference.commands():
        usage = re.search(rf"Usage: +voxmill {name}(.*) \[flags]", reference.help_of(name))[1]
        found[f"command {name}"] = [f"{i} {word}" for i, word in enumerate(usage.split())] + [
            flag + "=" * takes_value for flag, takes_value in reference.flags(name).items()
        ]
    return found


def python_surface():
    found = {"python __version__": []} if hasattr(voxmill, "__version__") else {}
    for name, value in reference.public():
        traits = found[f"python {name}"] = []
        if function := reference.function_of(value):
            named = reference.keywords(function)
            traits.append("call")
            for i, own in enumerate(reference.parameters(function)):
                if own.kind is not own.VAR_KEYWORD:
                    traits.append(str(own) if own.kind is own.KEYWORD_ONLY else f"{i} {own}")
                else:
                    traits += [f"{keyword}=" for keyword in named] or ["**"]
        elif dataclasses.is_dataclass(value):
            fields = [field for field in dataclasses.fields(value) if not field.kw_only]
            traits += [f"{i} {field.name}" for i, field in enumerate(fields)]
        elif not isinstance(value, type):
            traits.append("attribute")
    return found


def current():
    return command_surface() | python_surface()


def listed():
    lines = [line.split(" | ") for line in LIST.read_text().splitlines()]
    return {name: traits for name, *traits in lines}


def lacking(surface, wanted):
    """What `wanted` has and `surface` has not."""
    return [name for name in wanted if name not in surface] + [
        f"{name}: {trait}"
        for name, traits in wanted.items()
        for trait in traits
        if name in surface and trait not in surface[name]
    ]


if __name__ == "__main__":
    now = current()
    if gone := lacking(now, listed()):
        sys.exit("\n".join(["These have gone or changed, which breaks users:", *gone]))
    LIST.write_text("".join(" | ".join([name, *now[name]]) + "\n" for name in now))
