"""The parser of every command, whose help leads with examples."""

import argparse
import textwrap
from typing import Any, NoReturn


class Parser(argparse.ArgumentParser):
    """Its help is the description, `examples` line for line, a short usage, and then the flags.

    A command passes `examples` to ``add_parser``, and adds its common flags before any group.
    """

    def __init__(self, *, examples: str = "", **options: Any) -> None:
        super().__init__(**options)
        self.examples = examples

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")

    def format_help(self) -> str:
        introduction = self.formatter_class(prog=self.prog)
        introduction.add_text(self.description)
        examples = textwrap.indent(textwrap.dedent(self.examples).strip("\n"), "  ")

        # Argparse's own usage would list every flag, which the groups below do again.
        required = [action for action in self._actions if action.required]
        usage = self.formatter_class(prog=self.prog)
        usage.add_usage(None, required, [])

        flags = self.formatter_class(prog=self.prog)
        for group in self._action_groups:
            flags.start_section(group.title)
            flags.add_text(group.description)
            flags.add_arguments(group._group_actions)  # noqa: SLF001
            flags.end_section()
        flags.add_text(self.epilog)

        parts = [
            introduction.format_help(),
            f"examples:\n{examples}\n" if examples else "",
            f"{usage.format_help().rstrip().removesuffix(' ...')} [options]\n",
            flags.format_help(),
        ]
        return "\n".join(filter(None, parts))
