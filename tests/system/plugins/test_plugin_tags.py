"""Tags that the Lua plug-ins must refuse, because the library could not tell them apart."""

import pytest

from harness import require
from harness.peers import check_dnsdist_config, setup_line


@pytest.mark.parametrize("fields, rule", [(r'tag = "a\0b"', ""), ('tag = "a"', r'PoolAction("b\0c")')])
def test_a_tag_or_pool_with_a_nul_is_refused(lab, fields, rule):
    assert "has a NUL byte" in check_dnsdist_config(lab, require("dnsdist"), setup_line("dnsdist", lab, fields), rule)
