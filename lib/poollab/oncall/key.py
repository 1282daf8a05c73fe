"""SPOILERS, for instructors: `python -m poollab.oncall.key NAME...` prints each shift's answers."""

import argparse
import textwrap

from poollab.oncall.shift import CASES, deal


def key(who: str | int) -> str:
    """The cause of each case in this shift, and one answer. Others may pass too."""
    lines = [f"Key for {who}"]
    for number in range(1, CASES + 1):
        fault = deal(who, number).fault
        cure = ", ".join(f"{name}={value!r}" for name, value in fault.cure.items())
        cause = textwrap.fill(
            fault.cause, 80, initial_indent=f"{number:2}. ", subsequent_indent=" " * 4
        )
        lines += ["", cause, f"    case.replay(cause={fault.diagnosis}, {cure})"]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m poollab.oncall.key", description="Print the answers to lesson 18's cases."
    )
    parser.add_argument("names", nargs="+", metavar="NAME", help="as given to open_case")
    try:
        print(*map(key, parser.parse_args().names), sep="\n\n")
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
