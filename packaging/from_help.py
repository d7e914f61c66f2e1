"""Usage: from_help.py PROGRAM STEM

Writes the man page STEM.1 and the bash completion STEM.bash from the program's own --help, so that neither can drift.
"""

import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

PROGRAMS = ["larder", "larderd", "larder-resolver", "larder-cachedb"]


@dataclass
class Item:
    """A row of a list: "--size SIZE", and what it means."""

    term: str
    meaning: str

    def flags(self) -> list[str]:
        return re.findall(r"(?:^|[ ,])(--[\w-]+)", re.split(r"Needs:|Excludes:", self.term)[0])

    def value(self) -> str:
        return re.sub(r"^(-[\w-]+(\{\w+\})?,? ?)+|(Needs|Excludes):.*", "", self.term).strip()

    def choices(self) -> list[str]:
        found = re.search(r"[\w-]+(\|[\w-]+)+|(?<=\{)[\w-]+(,[\w-]+)+", self.value())
        return re.split("[|,]", found[0]) if found else []


@dataclass
class Help:
    description: str = ""
    usage: str = ""
    arguments: list[Item] = field(default_factory=list)
    commands: dict[str, "Help"] = field(default_factory=dict)
    footer: list[str] = field(default_factory=list)


def output_of(*argv: str) -> str:
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def read_items(lines: list[str]) -> list[Item]:
    items: list[Item] = []
    for line in lines:
        if line.startswith(" " * 12):
            items[-1].meaning = f"{items[-1].meaning} {line.strip()}".strip()
        else:
            term, *meaning = re.split(r"(?<!,)\s{2,}", line.strip(), maxsplit=1)
            items.append(Item(" ".join(term.split()), "".join(meaning)))
    return items


def read_help(*argv: str) -> Help:
    """CLI11 prints the description, the usage line, a list under each heading, and the footer."""
    usage_line = re.compile(r"^(?:Usage: )?(.* \[OPTIONS\].*)$", re.M)
    description, usage, rest = usage_line.split(output_of(*argv, "--help"), maxsplit=1)
    result = Help(description.strip(), usage.replace(argv[0], Path(argv[0]).name).strip())
    for block in filter(str.strip, re.split(r"\n\n+", rest)):
        heading, *lines = block.strip("\n").split("\n")
        is_list = bool(lines) and heading.endswith(":") and not result.footer
        if is_list and (heading.lower() == "positionals:" or lines[0].lstrip().startswith("-")):
            result.arguments += read_items(lines)
        elif is_list and len(argv) == 1 and "SUBCOMMAND" in usage and not re.match("Example|Exit", heading):
            result.commands |= {item.term: read_help(*argv, item.term) for item in read_items(lines)}
        else:
            result.footer.append(block.strip("\n"))
    return result


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"[^\0-\x7f]", lambda found: rf"\[u{ord(found[0]):04X}]", text)
    return re.sub(r"^\.", r"\\&.", text, flags=re.M)


def roff_items(items: list[Item]) -> list[str]:
    return [f".TP\n\\fB{roff(item.term)}\\fR\n{roff(item.meaning)}" for item in items]


def roff_footer(blocks: list[str]) -> list[str]:
    """A block with indented lines keeps its layout."""
    return [f".PP\n.nf\n{roff(block)}\n.fi" if "\n " in block else f".PP\n{roff(block)}" for block in blocks]


def man_page(name: str, version: str, top: Help) -> str:
    summary = re.split(r"[.:](?:\s|$)", top.description)[0].replace("\n", " ")
    lines = [f'.TH {name.upper()} 1 "" "{version}" "larder manual"', ".nh", ".ad l"]
    lines += [".SH NAME", f"{name} \\- {roff(summary)}", ".SH SYNOPSIS", roff(top.usage)]
    lines += [".SH DESCRIPTION", roff(top.description), ".SH OPTIONS", *roff_items(top.arguments)]
    if top.commands:
        lines.append(".SH COMMANDS")
    for command in top.commands.values():
        own = [item for item in command.arguments if item not in top.arguments]
        lines += [f".SS {roff(command.usage)}", roff(command.description), *roff_items(own)]
        lines += roff_footer([block for block in command.footer if block not in top.footer])
    if top.footer:
        lines += [".SH NOTES", *roff_footer(top.footer)]
    lines += [".SH SEE ALSO", ", ".join(f"\\fB{roff(other)}\\fR(1)" for other in PROGRAMS if other != name)]
    return "\n".join(lines) + "\n"


def completion(name: str, top: Help) -> str:
    values, words = [], []
    for command, its in {"": top, **top.commands}.items():
        options = [item for item in top.arguments + (its.arguments if command else []) if item.flags()]
        flags = sorted({flag for item in options for flag in item.flags()})
        words.append(f'    "{command}") flags="{" ".join(flags)}" words="{" ".join(its.commands)}" ;;')
        values += [f'    "{command} {flag}") flags= words="{" ".join(item.choices())}" ;;'
                   for item in options if item.value() for flag in item.flags()]
    function = "_" + name.replace("-", "_")
    return "\n".join([
        f"{function}() {{",
        "  local word command= flags words",
        '  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do',
        f'    if [[ ! $command && " {" ".join(top.commands)} " == *" $word "* ]]; then command=$word; fi',
        "  done",
        "  case $command in", *words, "  esac",
        '  case "$command $3" in', *values, "  esac",
        "  if [[ $2 == -* ]]; then words=$flags; fi",
        '  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")',
        "}",
        f"complete -o default -F {function} {name}\n",
    ])


def main(program: str, stem: str) -> None:
    name = Path(program).name
    top = read_help(program)
    Path(f"{stem}.1").write_text(man_page(name, output_of(program, "--version").strip(), top))
    Path(f"{stem}.bash").write_text(completion(name, top))


if __name__ == "__main__":
    main(*sys.argv[1:])
