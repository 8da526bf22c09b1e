"""The `limen` command."""

import sys

import click
from click.shell_completion import shell_complete

from limen.frontends.cli.apply import apply
from limen.frontends.cli.ask import ask
from limen.frontends.cli.check import check
from limen.frontends.cli.export import export
from limen.frontends.cli.faults import in_one_line
from limen.frontends.cli.find import find
from limen.frontends.cli.fit import fit
from limen.frontends.cli.label import label
from limen.frontends.cli.sample import sample
from limen.version import __version__


def _print_versions(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if not wanted or context.resilient_parsing:
        return
    from limen.jobs.versions import versions

    click.echo(f"limen {__version__}")
    click.echo(", ".join(f"{name} {version}" for name, version in versions().items() if name != "limen"))
    context.exit()


def _print_completion(context: click.Context, option: click.Parameter, shell: str | None) -> None:
    if shell is not None and not context.resilient_parsing:
        context.exit(shell_complete(context.command, {}, "limen", "_LIMEN_COMPLETE", f"{shell}_source"))


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrderOfUse,
    commands=[label, find, ask, fit, apply, export, sample, check],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    callback=_print_versions,
    help="Print the versions of limen and of what it runs on.",
)
@click.option(
    "--completion",
    type=click.Choice(["bash", "zsh", "fish"]),
    expose_value=False,
    callback=_print_completion,
    help='Print the script for tab completion. In ~/.bashrc: eval "$(limen --completion bash)"',
)
def limen() -> None:
    """Turn the labels you have into the decision that costs least."""


class _WithoutPandas:
    """Makes importing pandas fail. No command uses it, but Arrow imports it if it can, which slows a small job.

    None in `sys.modules` would not do, since Arrow takes that for the module.
    """

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def main() -> None:
    if not any(word.startswith("--scheduler") for word in sys.argv):  # Dask compares its packages with the workers'
        sys.meta_path.insert(0, _WithoutPandas())
    with in_one_line():
        # On Windows click would expand every argument, and turn --features "band_*" into the names of files.
        status = limen.main(prog_name="limen", standalone_mode=False, windows_expand_args=False)
    sys.exit(status)
