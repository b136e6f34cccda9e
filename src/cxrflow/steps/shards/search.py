"""Before ingest, once every image has been scanned: look for each new image's copies."""

from contextlib import suppress

import pandas as pd

from cxrflow.data import reasons
from cxrflow.data.selection import present_sources
from cxrflow.data.sources.inventory import take_inventory
from cxrflow.data.splitting.duplicates import SharedSearch, images_to_search
from cxrflow.data.storage import reading
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.shards import Work


def plan(home: Home, recipe: Recipe, data_version: str) -> Work:
    sources, key = reading.sources_of(home, data_version), home.hash_key()
    named = {source.name for source in present_sources(recipe, list(sources))}
    tables = [take_inventory(sources[name], home.cache, key).rows for name in sorted(named)]
    for name in sources.keys() - named if recipe.guard.steps else ():
        with suppress(CxrflowError):
            rows = take_inventory(sources[name], home.cache, key).rows
            tables.append(rows[rows["left_out"].isin(reasons.WRONG_KIND)])
    rows = pd.concat(tables)
    rows = rows[rows["hash"].notna() & rows["left_out"].ne(reasons.BLANK)]
    search, images = images_to_search(rows["hash"], home.cache, rows.loc[rows["republished"], "hash"])
    return Work({"new": images}, {"search": search.name}, search.prepare)


def work(home: Home, recipe: Recipe, share: Work) -> None:
    SharedSearch(share.about["search"], home.cache).search(share.hashes)
