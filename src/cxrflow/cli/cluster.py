"""`cxrflow submit`, `schedule` and `cluster check`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cxrflow.cli.options import Changes, Json, Recipes, Sources, terminal_for
from cxrflow.cli.pipeline import load_all, raise_failures
from cxrflow.errors import CxrflowError, UsageError

if TYPE_CHECKING:
    from cxrflow.cli.terminal import Terminal
    from cxrflow.pipeline.cluster import Cluster
    from cxrflow.recipes.schema import Recipe
    from cxrflow.settings import Settings

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Look at a Kubeflow cluster.")
app.add_typer(group, name="cluster")

Api = Annotated[str | None, typer.Option("--host", metavar="URL", help="Kubeflow Pipelines. Or CXRFLOW_KFP_HOST.")]
Namespace = Annotated[str | None, typer.Option(help="On a multi-user Kubeflow. Or CXRFLOW_KFP_NAMESPACE.")]


@app.command()
def submit(
    recipes: Recipes,
    source: Sources = None,
    changes: Changes = None,
    data_version: Annotated[str, typer.Option(metavar="VERSION", help="The default is the one published last.")] = "",
    host: Api = None,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """Start a run of each recipe on a Kubeflow cluster, unless one is in progress."""
    loaded = {recipe.name: recipe for recipe in load_all(recipes, source, changes)}
    with terminal_for("submit") as terminal:
        from cxrflow.data.storage.history import resolve

        version = data_version and resolve(terminal.workspace.home, data_version)
        settings = _settings(terminal, host, namespace)
        _for_each(
            terminal,
            settings,
            loaded,
            lambda cluster, recipe: cluster.submit(_sent(terminal, recipe), version),
            as_json,
        )


@app.command()
def schedule(
    recipes: Annotated[list[str] | None, typer.Argument(metavar="RECIPE...", help="Built-in names or files.")] = None,
    cron: Annotated[str | None, typer.Option(help="Five fields, as in '0 2 * * 1'. Kubeflow reads it in UTC.")] = None,
    show: Annotated[bool, typer.Option("--list", help="List the schedules.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the schedules of these recipes.")] = False,
    source: Sources = None,
    changes: Changes = None,
    host: Api = None,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """Create, update, list or remove the recipes' retraining schedules on a Kubeflow cluster."""
    from cxrflow.pipeline.cron import to_kfp
    from cxrflow.recipes.loading import load_recipe

    if [cron is not None, show, remove].count(True) != 1 or show == bool(recipes) or (not cron and (source or changes)):
        raise UsageError("write `schedule RECIPE... --cron C`, `schedule RECIPE... --remove` or `schedule --list`")
    when = "" if cron is None else to_kfp(cron)
    loaded = {recipe.name: recipe for recipe in load_all(recipes, source, changes)} if recipes and when else {}
    with terminal_for("schedule") as terminal:
        settings = _settings(terminal, host, namespace)
        if show:
            _list(terminal, settings, as_json)
        elif remove:  # A recipe's file may be gone by now, so its name will do.
            names = [load_recipe(given).name if Path(given).is_file() else given for given in recipes or ()]
            _for_each(terminal, settings, {n: n for n in names}, lambda cluster, n: cluster.unschedule(n), as_json)
        else:
            _for_each(
                terminal,
                settings,
                loaded,
                lambda cluster, recipe: cluster.schedule(_sent(terminal, recipe), when),
                as_json,
            )


@group.command()
def check(
    host: Api = None,
    namespace: Namespace = None,
    context: Annotated[str | None, typer.Option(help="kubectl's context. The default is its current one.")] = None,
    wait: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="For a node, an image and a trial pod.")] = 900,
    as_json: Json = False,
) -> None:
    """Say what a run would find missing: images, Secrets, the account, nodes, the GPU pool, the store, MLflow."""
    with terminal_for("cluster") as terminal:
        from cxrflow.pipeline.check.running import check_cluster

        findings = []
        show = terminal.tell if as_json else terminal.say
        for finding in check_cluster(_settings(terminal, host, namespace), context, wait):
            findings.append(finding)
            show(f"{finding.status:<9}{finding.check:<12}{finding.detail}")
        failed = list(dict.fromkeys(finding.check for finding in findings if finding.status != "ok"))
        if as_json:
            terminal.json({"ok": not failed, "checks": [vars(finding) for finding in findings]})
        if failed:
            raise CxrflowError(f"the cluster has not passed: {', '.join(failed)}")


def _sent(terminal: "Terminal", recipe: "Recipe") -> "Recipe":
    from cxrflow.pipeline.own_networks import sent

    return sent(terminal.workspace.home, recipe)


def _settings(terminal: "Terminal", host: str | None, namespace: str | None) -> "Settings":
    given = {"kfp_host": host, "kfp_namespace": namespace}
    return terminal.workspace.home.settings.model_copy(update={name: value for name, value in given.items() if value})


def _for_each(
    terminal: "Terminal",
    settings: "Settings",
    items: Mapping[str, Any],
    act: Callable[["Cluster", Any], dict[str, Any]],
    as_json: bool,
) -> None:
    """One recipe's failure does not stop the others."""
    from cxrflow.pipeline.cluster import open_cluster
    from cxrflow.pipeline.connection import explained

    results = []
    with open_cluster(settings) as cluster:
        for name, item in items.items():
            try:
                with explained(settings):
                    results.append(act(cluster, item))
            except CxrflowError as error:
                results.append({"recipe": name, "error": str(error)})
    if as_json:
        terminal.json(results)
    else:
        for result in (result for result in results if "error" not in result):
            detail = result.get("url") or result.get("cron")
            terminal.say(f"{result['recipe']}: {result['action']}" + (f" ({detail})" if detail else ""))
            for link in result.get("terminated", ()):
                terminal.say(f"{result['recipe']}: terminated a run that was archived or past its deadline ({link})")
    raise_failures(results)


def _list(terminal: "Terminal", settings: "Settings", as_json: bool) -> None:
    from cxrflow.pipeline.cluster import open_cluster

    with open_cluster(settings) as cluster:
        listed = cluster.schedules()
    if as_json:
        terminal.json(listed)
    elif listed:
        terminal.table(list(listed[0]), [list(found.values()) for found in listed])
    else:
        terminal.say("No schedules: `cxrflow schedule RECIPE --cron C` makes one.")
