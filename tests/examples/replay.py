"""Runs the examples of a page in one shell, and compares what they print with what the page shows.

    replay.py < MARKDOWN

The examples are the `console` blocks, and the blocks indented by a tab, as mandoc writes them. In a
block, a command starts with "$ " and goes on until bash finds it complete. The lines after it are
its output, where "..." stands for any lines. A crontab's jobs are run once, as cron would run them.
"""

import os
import re
import shlex
import subprocess
import sys

END = "\x1e"


def blocks(markdown):
    for fenced, indented in re.findall(r"^```console\n((?s:.*?))^```|((?:^\t.*\n+)+)", markdown, re.MULTILINE):
        yield [line.removeprefix("\t") for line in (fenced or indented).rstrip("\n").split("\n")]


def is_complete(command):
    check = subprocess.run(["bash", "-n"], input=command, text=True, capture_output=True)
    return not command.endswith("\\") and not check.stderr


def transcript_steps(lines):
    while lines:
        command, output = lines.pop(0).removeprefix("$ "), []
        while not is_complete(command):
            command += "\n" + lines.pop(0)
        while lines and not lines[0].startswith("$ "):
            output.append(lines.pop(0))
        yield command, output


def crontab_steps(lines):
    path = lines[0].removeprefix("PATH=")
    for line in lines[1:]:
        job = re.fullmatch(r"(?:[-*/,0-9]+ +){5}([^%]+)", line)[1]
        yield f'(cd && env -i HOME="$HOME" PATH="${{PATH%%:*}}:{path}" sh -c {shlex.quote(job)})', []


def steps(markdown):
    for lines in blocks(markdown):
        if not lines[0].startswith(("$ ", "PATH=")):
            sys.exit(f"this example is neither a transcript nor a crontab: {lines[0]}")
        yield from transcript_steps(lines) if lines[0].startswith("$ ") else crontab_steps(lines)


def matches(output, shown):
    return re.fullmatch("".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown), output)


def main():
    examples = list(steps(sys.stdin.read()))
    if not examples:
        sys.exit("the page has no examples")
    script = "exec 2>&1\n" + "".join(f"{command}\necho {END}$?\n" for command, _ in examples)
    # The suite's own make and settings stay out of it, and the sanitizers' options come along.
    environment = {name: value for name, value in os.environ.items() if not re.match("MAKE|MFLAGS|XDG_|L[AC]", name)}
    printed = subprocess.run(["bash", "-c", script], env=environment, stdout=subprocess.PIPE, encoding="utf-8").stdout
    results = re.findall(f"(.*?){END}([0-9]+)\n", printed, re.DOTALL)
    for (command, shown), (output, status) in zip(examples, results, strict=True):
        if status != "0" or not matches(output, shown):
            sys.exit(f"$ {command}\nended with {status}, and printed:\n{output}The page shows:\n" + "\n".join(shown))


main()
