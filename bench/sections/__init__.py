"""Each module here is one section of the benchmark."""

from bench.sections import (cli, density, fleet, growth, hit_ratio, layouts, lookups, merging, plugins, purge,
                            resolvers, steady, stores)

SECTIONS = [
    density.SECTION,
    lookups.SECTION,
    layouts.SECTION,
    stores.SECTION,
    steady.SECTION,
    growth.SECTION,
    resolvers.SECTION,
    hit_ratio.SECTION,
    merging.SECTION,
    plugins.SECTION,
    cli.SECTION,
    purge.SECTION,
    fleet.SECTION,
]
