"""Rewrites reference/commands.md from the commands' own help."""

from pathlib import Path

from typer.main import get_command

from demur.cli.main import app

PAGE = Path(__file__).parent / "reference/commands.md"
FOR_DOCUMENTS = ("--trim", "--docs", "--retriever", "--search", "--top-k", "--style")
HEAD = """# Commands

This page lists every command and flag. It is generated from `--help`.

Results go to standard output; progress and warnings go to standard error. The exit status is 0 for
an answer or an abstention, 2 for wrong usage or input, and 1 when work failed or is incomplete.
Keys come from each provider's usual environment variable.
"""


def row(parameter):
    value = "" if getattr(parameter, "is_flag", False) else f" {parameter.metavar or 'VALUE'}"
    flag = f"{', '.join(parameter.opts)}{value}".replace("|", "\\|")
    return f"| `{flag}` | {parameter.help or ''} |"


def flag_of(row):
    return row.split("`")[1].split()[0]


def table(rows):
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows]) + "\n" if rows else ""


def page():
    commands = get_command(app).commands
    rows = {
        name: [row(one) for one in command.params if one.param_type_name == "option"]
        for name, command in commands.items()
    }
    calls = [one for one in rows["doctor"] if one in rows["grade"]]
    groups = {
        "Model options": [one for one in rows["doctor"] if one not in calls],
        "Call options": calls,
        "Document options": [one for one in rows["ask"] if flag_of(one) in FOR_DOCUMENTS],
        "File options": [
            one
            for one in rows["eval"]
            if "-column" in one or "--sheet" in one or "--index" in one or "--encoding" in one
        ],
    }
    parts = [HEAD]
    for name, command in commands.items():
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        parts.append(
            f"## demur {' '.join([name, *(one.metavar for one in arguments)])}\n\n{command.help}\n"
        )
        parts += [f"`{one.metavar}`: {one.help}\n" for one in arguments if one.help]
        own, takes = rows[name], []
        for title, shared in groups.items():
            if len([one for one in own if one in shared]) > len(shared) / 2:
                own = [one for one in own if one not in shared]
                flags = set(map(flag_of, rows[name]))
                lacking = [f"`{flag}`" for flag in map(flag_of, shared) if flag not in flags]
                but = f" (except {', '.join(lacking)})" if lacking else ""
                takes.append(f"[{title.lower()}](#{title.lower().replace(' ', '-')}){but}")
        if takes:
            parts.append(f"Takes the {', '.join(takes)}.\n")
        parts.append(table(own))
    parts += [f"## {title}\n\n{table(shared)}" for title, shared in groups.items()]
    return "\n".join(filter(None, parts))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
