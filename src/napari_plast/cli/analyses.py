"""Commands for the analyses. Each gives a table, and a plot with --plot."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from napari_plast.cli import options
from napari_plast.cli.figures import Layout
from napari_plast.cli.output import say, show, showing_progress
from napari_plast.cli.queries import open_project
from napari_plast.errors import PlastError

if TYPE_CHECKING:
    import pandas as pd

    from napari_plast.analysis.comparison import Comparison
    from napari_plast.project.project import Project

app = Typer()
Terms = Annotated[Path, Option(metavar="FILE", help="go_slim_mapping.tab, or any catalog.")]
Details = Annotated[
    Path | None, Option(metavar="DIR", help="Write the further tables there as CSV.")
]


@app.command()
def classify(
    project: options.ProjectPath,
    labels: Annotated[
        list[Path] | None, Option(metavar="FILE", help="By default, the project's catalog.")
    ] = None,
    method: Annotated[
        Literal["svm", "linear"], Option(help="Chen's on cells, or PLAST's on profiles.")
    ] = "svm",
    repeats: Annotated[int, Option(min=1, max=100, help="How many six-fold splits vote.")] = 10,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    condition: options.Condition = None,
    out: options.Out = None,
    details: Details = None,
    plot: options.Plot = None,
    events: options.Events = False,
) -> None:
    """Predict every protein's class, and list the labels that look wrong."""
    from napari_plast.parallel.workers import Workers

    opened, team = open_project(project, condition), Workers(workers, scheduler, processes=True)
    with showing_progress(events) as progress:
        result = opened.classify(
            labels or None,
            method=method,
            repeats=repeats,
            seed=seed,
            workers=team,
            progress=progress,
        )
    # The window, which asks for events, has a table of its own.
    if out or not events:
        show(result.table, out)
    say(
        *result.notes,
        f"Held-out accuracy on {len(result.tested):,} proteins: {result.accuracy:.3f} overall, "
        f"{result.class_averaged_accuracy:.3f} averaged over classes.",
    )
    tables = {
        "confusion": result.confusion().reset_index(),
        "precision by confidence": result.precision_by_confidence(),
        "disagreements": result.disagreements(),
    }
    _show_details(tables, details)
    if plot is not None:
        from napari_plast.report.figures import plot_classification

        plot_classification(result, plot)


@app.command()
def changes(
    project: Annotated[Path, Argument(help="A project with conditions, or the reference one.")],
    other: Annotated[Path | None, Argument(metavar="[PROJECT_B]", help="A second project.")] = None,
    before: Annotated[str | None, Option("--from", help="The reference condition.")] = None,
    after: Annotated[str | None, Option("--to", help="The other condition.")] = None,
    cutoff: Annotated[
        float | None, Option(min=0, help="The least effect that is a relocalization; 0.5.")
    ] = None,
    out: options.Out = None,
    plot: options.Plot = None,
) -> None:
    """Rank proteins by how much their pattern changed between two conditions."""
    from napari_plast.project.studies import find_changes

    opened = open_project(project)
    if other is None and (before is None or after is None):
        from napari_plast.project.search.samples import describe_conditions

        raise PlastError(
            "Give a second project, or two of the project's conditions as --from and --to; "
            f"{describe_conditions(opened.conditions)}."
        )
    second = opened if other is None else open_project(other)
    table = find_changes(opened.in_condition(before), second.in_condition(after), cutoff)
    show(table, out)
    if plot is not None:
        from napari_plast.report.figures import plan_changes

        plan_changes(table, before or "", after or "").save(plot)


@app.command()
def cluster(
    project: options.ProjectPath,
    count: Annotated[int, Option(help="About how many clusters.")] = 20,
    method: Annotated[Literal["affinity", "ward"], Option()] = "affinity",
    catalog: options.Catalogs = None,
    condition: options.Condition = None,
    out: options.Out = None,
    plot: options.Plot = None,
    layout: Layout = "tsne",
) -> None:
    """Cluster the proteins. Prints the clusters; --out has each protein's."""
    opened = open_project(project, condition)
    clustering = opened.clusters(count, method=method, catalog=catalog or None)
    say(*clustering.notes)
    fit = opened.queries().fit
    show(fit.split_names(clustering.proteins), out, clustering.clusters)
    if plot is not None:
        from napari_plast.analysis.embedding import embed_profiles
        from napari_plast.report.figures import plan_exemplar_map

        points = embed_profiles(fit.profiles, layout)
        plan_exemplar_map(points, clustering, opened.queries().display_name).save(plot)


@app.command()
def enrich(
    project: options.ProjectPath,
    terms: Terms,
    aspect: Annotated[Literal["process", "function", "component"], Option()] = "process",
    clusters: Annotated[int | None, Option(help="Test about this many clusters instead.")] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="For assigning: the map's; the paper's is 1e-12.")
    ] = None,
    catalog: options.Catalogs = None,
    condition: options.Condition = None,
    out: options.Out = None,
    plot: options.Plot = None,
) -> None:
    """Test each compartment's known and newly assigned proteins for GO terms."""
    opened = open_project(project, condition)
    table = opened.enrich(
        terms, clusters, aspect=aspect, catalog=catalog or None, threshold=threshold
    )
    show(table, out, table.nsmallest(30, "p").drop(columns="proteins"))
    if plot is not None:
        from napari_plast.report.figures import plot_enrichment

        plot_enrichment(table, plot)


@app.command()
def pairs(
    project: options.ProjectPath,
    files: Annotated[list[Path], Argument(metavar="PAIRS...", help="Each file is a group.")],
    group: Annotated[str | None, Option(metavar="COLUMN", help="Divide by this column.")] = None,
    covariate: Annotated[list[str] | None, Option(metavar="COLUMN", help="For regression.")] = None,
    catalog: options.Catalogs = None,
    abundance: Annotated[Path | None, Option(metavar="FILE", help="For regression.")] = None,
    terms: Annotated[Path | None, Option(metavar="FILE", help="go_slim_mapping.tab.")] = None,
    percentile: Annotated[
        float, Option(min=0, max=100, help="Of random pairs: similar below.")
    ] = 10,
    test: Annotated[
        Literal["network", "paper"], Option(help="The paper's takes pairs as independent.")
    ] = "network",
    seed: options.Seed = 0,
    condition: options.Condition = None,
    out: options.Out = None,
    details: Details = None,
    plot: options.Plot = None,
) -> None:
    """Compare pairs of proteins with random pairs. Prints the groups; --out has each pair."""
    from napari_plast.project import studies

    opened = open_project(project, condition)
    study = opened.pairs(
        *files,
        catalog=catalog or None,
        abundance=abundance,
        group=group,
        covariates=covariate or (),
        percentile=percentile,
        seed=seed,
    )
    show(study.given, out, study.summarise())
    tables = {}
    if terms is not None:
        processes = studies.read_terms(opened, terms)
        tables["by process"] = study.share_by_term(processes)
        tables["shared process"] = study.test_shared_function(processes, test)
        functions = studies.read_terms(opened, terms, "function")
        tables["shared function"] = study.test_shared_function(functions, test)
    tables |= {
        "permutation tests": study.compare_groups(seed, test),
        "regressions": study.fit_regressions(test),
    }
    _show_details(tables, details)
    if plot is not None:
        from napari_plast.report.figures import plot_pairs

        plot_pairs(study, tables.get("by process"), plot)


@app.command()
def complexes(
    projects: Annotated[list[Path], Argument(metavar="PROJECT...", help="Several are compared.")],
    catalog: Annotated[Path, Option(metavar="FILE", help="The complexes, such as CYC2008's.")],
    baseline: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An annotation; by default the project's.")
    ] = None,
    largest_query: Annotated[int, Option(min=1, help="The most subunits to search by.")] = 10,
    test: Annotated[
        Literal["families", "paper"], Option(help="The paper's takes complexes as independent.")
    ] = "families",
    seed: options.Seed = 0,
    condition: options.Condition = None,
    out: options.Out = None,
    details: Details = None,
    plot: options.Plot = None,
) -> None:
    """Measure how well a few subunits of a complex find the rest."""
    from napari_plast.analysis.complexes import compare_searches
    from napari_plast.project.studies import search_complexes

    opened = [open_project(project, condition) for project in projects]
    table = search_complexes(
        opened, catalog, baseline or (), largest_query=largest_query, seed=seed
    )
    means = table.groupby(["method", "query_size"], as_index=False)[["precision", "recall", "f1"]]
    show(table, out, means.mean())
    _show_details({"paired tests": compare_searches(table, test, seed)}, details)
    if plot is not None:
        from napari_plast.report.figures import plot_complexes

        plot_complexes(table, plot)


@app.command()
def count(
    project: options.ProjectPath,
    catalog: options.Catalogs = None,
    test: Annotated[
        Literal["none", "paper"], Option(help="The paper's takes the counts as independent.")
    ] = "none",
    condition: options.Condition = None,
    out: options.Out = None,
    plot: options.Plot = None,
) -> None:
    """Count each protein's assigned compartments, beside the catalog's."""
    show(table := open_project(project, condition).count_compartments(catalog or None), out)
    if test == "paper":
        from napari_plast.analysis.statistics import permute_difference

        p = permute_difference(*table[["assigned", "annotated"]].to_numpy(float).T)["mean"]
        say(f"By the paper's permutation test, which is not calibrated, P = {p:.2g}.")
    if plot is not None:
        from napari_plast.report.figures import plot_counts

        plot_counts(table, plot)


@app.command()
def report(
    project: options.ProjectPath,
    out: Annotated[Path, Argument(metavar="OUT.html")],
    catalog: options.Catalogs = None,
    condition: options.Condition = None,
    measure: options.Measures = None,
    reference: options.Reference = None,
    changes: Annotated[
        bool | None, Option(help="Test for changes of pattern; by default if no measure is named.")
    ] = None,
) -> None:
    """Write one HTML file to send to a colleague."""
    opened = open_project(project, condition)
    compared = _compare_measures(opened, measure, reference)
    opened.report(out, catalog or None, measures=compared, changes=changes)
    say(f"Wrote the report to {out}.")


@app.command()
def methods(
    project: options.ProjectPath,
    measure: options.Measures = None,
    reference: options.Reference = None,
    analysis: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="calls, changes or profiles, if you show it; may be repeated."),
    ] = None,
    catalog: options.Catalogs = None,
    condition: options.Condition = None,
) -> None:
    """Print a paragraph for a paper's Methods, on the results that you name."""
    opened = open_project(project, condition)
    compared = _compare_measures(opened, measure, reference)
    print(opened.methods(catalog or None, measures=compared, analyses=analysis or ()))


def _compare_measures(
    project: "Project", names: list[str] | None, reference: str | None
) -> "list[Comparison]":
    if reference and not names:
        raise PlastError("--reference is what a --measure is compared with; name one.")
    return [project.comparison(name, reference) for name in names or ()]


def _show_details(tables: "dict[str, pd.DataFrame]", folder: Path | None) -> None:
    for title, table in tables.items():
        if len(table) or folder:
            print(f"\n{title.capitalize()}:")
            table.attrs = {}
            show(table, folder and folder / f"{title.replace(' ', '-')}.csv", table.head(30))
