"""The options of the commands that read a workload."""

import click

leave_out_option = click.option(
    "--leave-out",
    multiple=True,
    metavar="GLOB",
    help="Ask nothing of the ops with such a name, as in 'aten::embedding*'. Repeatable.",
)
all_option = click.option(
    "--all", "in_full", is_flag=True, help="List every problem, and not only the most frequent."
)
