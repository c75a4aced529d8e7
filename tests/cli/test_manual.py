"""The sessions in the manual show what the commands print."""

import re
import shlex

from support.processes import TESTS

PAGE = (TESTS.parent / "docs/command-line.md").read_text()


def test_the_manual_s_sessions(cli):
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    sessions = re.findall(r"^\$ hyperslab (.*)\n((?:[^$`].*\n)*)", PAGE, re.MULTILINE)
    assert len(sessions) == PAGE.count("\n$ ") > 0
    for command, shown in sessions:
        _, out, err = cli(*shlex.split(command))
        assert out + err == shown, command
