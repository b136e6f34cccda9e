"""Before ingest, once every image has been scanned: look for each new image's copies."""

from cxrflow.data.selection import compared_rows
from cxrflow.data.splitting.duplicates import SharedSearch, images_to_search
from cxrflow.data.storage import reading
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.shards import Work


def plan(home: Home, recipe: Recipe, data_version: str) -> Work:
    rows = compared_rows(reading.sources_of(home, data_version), recipe, home.cache, home.hash_key())
    search, images = images_to_search(rows["hash"], home.cache, rows.loc[rows["republished"], "hash"])
    return Work({"new": images}, {"search": search.name}, search.prepare)


def work(home: Home, recipe: Recipe, share: Work) -> None:
    SharedSearch(share.about["search"], home.cache).search(share.hashes)
