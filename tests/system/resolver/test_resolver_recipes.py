"""The files in docs/recipes.md, as they stand, each in a network that holds nothing but its stand-ins."""

import re

from harness import ROOT, ask, binary, rdata, require, wait_until
from resolver.support import WWW, own_network, self_sign, unbound

ANSWER_EVERYTHING = 'local-zone: "." redirect\nlocal-data: ". 1 A 192.0.2.1"'


def blocks(heading):
    section = (ROOT / "docs/recipes.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```\w*\n(.*?)```", section, re.S)


def run_recipe(lab, text, **options):
    (lab.path / "recipe.toml").write_text(text)
    lab.larderd()
    lab.start(binary("larder-resolver"), "--config", lab.path / "recipe.toml", **options).wait_for_log("ready")


def test_one_host(lab):
    self_sign(lab, "dns.example.net", "key", "pem")
    with own_network("198.51.100.53"):
        provider = unbound(lab, "interface: 198.51.100.53@853\naccess-control: 0.0.0.0/0 allow\n"
                                f'tls-service-key: "key"\ntls-service-pem: "pem"\n{ANSWER_EVERYTHING}')
        run_recipe(lab, blocks("One host")[0], env={"SSL_CERT_FILE": lab.path / "pem"})
        assert lab.run(require("dig"), "@127.0.0.1", "+short", WWW).stdout == "192.0.2.1\n"
        assert "127.0.0.1" in rdata(ask(53, "localhost", host="::1"))
        wait_until(lambda: lab.stats()["entries"])
        provider.kill()
        wait_until(lambda: ask(53, WWW).answer[0].ttl == 30, "a stale answer")
