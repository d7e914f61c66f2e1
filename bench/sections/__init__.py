"""Each module here is one section of the benchmark."""

from bench.sections import (blocking, cli, density, encrypted, eviction, fleet, growth, hit_ratio, layouts, lookups,
                            merging, plugins, purge, realistic, resolvers, shapes, stale, steady, stores, waits, xdp)

SECTIONS = [
    density.SECTION,
    eviction.SECTION,
    lookups.SECTION,
    shapes.SECTION,
    layouts.SECTION,
    stores.SECTION,
    steady.SECTION,
    growth.SECTION,
    resolvers.SECTION,
    hit_ratio.SECTION,
    realistic.SECTION,
    waits.SECTION,
    stale.SECTION,
    blocking.SECTION,
    encrypted.SECTION,
    xdp.SECTION,
    merging.SECTION,
    plugins.SECTION,
    cli.SECTION,
    purge.SECTION,
    fleet.SECTION,
]
