"""Before ingest: fetch and decode each new file once, for its facts, thumbnail, signatures and prepared pixels."""

from contextlib import suppress

from cxrflow.data.cache.pixels import thumbnail_store
from cxrflow.data.cache.scan import scan, unscanned
from cxrflow.data.selection import lenders, present_sources
from cxrflow.data.sources.files import SourceFiles
from cxrflow.data.splitting.candidates import signature_store
from cxrflow.data.storage import reading
from cxrflow.errors import CxrflowError
from cxrflow.home import Home
from cxrflow.recipes.schema import Recipe
from cxrflow.steps.shards import Work

_USED, _OTHERS = "used", "others"  # Other sources are read only for the input guard's negatives.


def plan(home: Home, recipe: Recipe, data_version: str) -> Work:
    from cxrflow.steps.ingest import try_network  # A shard starts sooner without its libraries.

    try_network(home, recipe)
    sources = reading.sources_of(home, data_version)
    named = {source.name for source in present_sources(recipe, list(sources))}
    used, others = {key for name in named for key in _shown(sources[name])}, set[str]()
    for name in lenders(sources, recipe):
        with suppress(CxrflowError):
            others |= _shown(sources[name])
    return Work({_USED: unscanned(used, home.cache, recipe.preprocess), _OTHERS: unscanned(others - used, home.cache)})


def work(home: Home, recipe: Recipe, share: Work) -> None:
    for name, steps in (_USED, recipe.preprocess), (_OTHERS, None):
        scan(dict.fromkeys(share.images[name], home.data), home.cache, reading.remote_images(home), steps)
    thumbnails = thumbnail_store(home.cache)
    unreadable = set(thumbnails.missing(share.hashes))
    signature_store((key for key in share.hashes if key not in unreadable), thumbnails, home.cache)


def _shown(source: SourceFiles) -> set[str]:
    return {files[file] for prefix, files in source.parts.items() for file in source.folder(prefix).files}
