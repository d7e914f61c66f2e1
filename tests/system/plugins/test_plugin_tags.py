"""Tags that the Lua plug-ins must refuse, because the library could not tell them apart."""

import pytest

from harness import free_port, require
from harness.peers import dnsdist_command, library_host_environment, setup_line


@pytest.mark.parametrize("fields, rule", [(r'tag = "a\0b"', ""), ('tag = "a"', r'PoolAction("b\0c")')])
def test_a_tag_or_pool_with_a_nul_is_refused(lab, fields, rule):
    config = dnsdist_command(lab, None, [setup_line("dnsdist", lab, fields), rule], free_port())[-1]
    result = lab.run(require("dnsdist"), "--check-config", "--config", config, check=False,
                     env=library_host_environment())
    assert result.returncode != 0 and "has a NUL byte" in result.stdout + result.stderr
